//! `cltop replay` on the screen.

use std::sync::mpsc::{self, Receiver};

use super::outcome;
use crate::cli::screen::{self, ThemeArgs};
use crate::cli::status::Status;
use crate::config::Settings;
use crate::model::Snapshot;
use crate::replay::{ReplayOptions, ReplayUpdate, SessionThread, UnpackedCapture};
use crate::ui::{Backend, BackendCommand, Notice, ReplayTabs, SharedReplay};

pub fn run(
    theme: &ThemeArgs,
    settings: &Settings,
    data: UnpackedCapture,
    options: ReplayOptions,
) -> anyhow::Result<Status> {
    let replay = SharedReplay::default();
    let screen =
        theme.open(settings, ReplayTabs { replay: replay.clone(), tunes: options.tunes })?;
    let ((sender, updates), wake) = (mpsc::channel(), screen.waker());
    let session = SessionThread::start(data, options, move |update| {
        _ = sender.send(update);
        wake();
    })?;
    let empty = Snapshot::default();
    let mut backend = ReplayBackend { session, updates, replay, notice: None, empty };
    Ok(match (screen.run(&mut backend)?, backend.replay.report()) {
        (None, Some(report)) => outcome::status(&report),
        (signal, _) => screen::status(signal),
    })
}

struct ReplayBackend {
    session: SessionThread,
    updates: Receiver<ReplayUpdate>,
    replay: SharedReplay,
    notice: Option<Notice>,
    empty: Snapshot,
}

impl Backend for ReplayBackend {
    fn snapshot(&self) -> &Snapshot {
        &self.empty
    }

    fn wake(&mut self) -> anyhow::Result<()> {
        for update in self.updates.try_iter() {
            self.notice = self.replay.apply(update)?.or(self.notice.take());
        }
        Ok(())
    }

    fn perform(&mut self, command: BackendCommand) -> Option<Notice> {
        if let BackendCommand::Replay(command) = command {
            self.session.send(command);
        }
        None
    }

    fn take_notice(&mut self) -> Option<Notice> {
        self.notice.take()
    }
}
