//! A replay's session, as the screen holds it.

use std::sync::mpsc::{self, Receiver};

use anyhow::Result;

use super::state::SharedReplay;
use crate::replay::{ReplayCommand, ReplayOptions, ReplayUpdate, SessionThread, UnpackedCapture};
use crate::ui::effect::Notice;

/// Dropping it ends the session.
pub struct RunningReplay {
    session: SessionThread,
    updates: Receiver<ReplayUpdate>,
    shared: SharedReplay,
}

impl RunningReplay {
    /// `wake` is called when there is something for [`Self::receive`].
    pub fn start(
        open: impl FnOnce() -> Result<UnpackedCapture> + Send + 'static,
        options: ReplayOptions,
        shared: SharedReplay,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let (sender, updates) = mpsc::channel();
        let session = SessionThread::start(open, options, move |update| {
            _ = sender.send(update);
            wake();
        })?;
        Ok(Self { session, updates, shared })
    }

    pub fn send(&self, command: ReplayCommand) {
        self.session.send(command);
    }

    /// Passes the session's news to the pages. Returns what to tell the user, or why it has ended.
    pub fn receive(&self) -> Result<Option<Notice>> {
        self.updates
            .try_iter()
            .try_fold(None, |notice, update| Ok(self.shared.apply(update)?.or(notice)))
    }
}
