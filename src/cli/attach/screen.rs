//! `cltop attach` in the live view.

use super::AttachSession;
use crate::cli::Status;
use crate::cli::screen::LiveViewArgs;
use crate::config::Settings;
use crate::model::{Event, EventSink, Snapshot};
use crate::ui::{Backend, BackendCommand, Notice};

/// Returns once the view has been closed and all has been detached.
pub fn run(
    args: &LiveViewArgs,
    settings: &Settings,
    start: impl FnOnce(EventSink) -> anyhow::Result<AttachSession>,
) -> anyhow::Result<AttachSession> {
    let screen = args.open(settings)?;
    let mut session = start(screen.sink())?;
    let (outcome, inbox) = screen.run_and_keep_listening(&mut session);
    if let Err(error) = outcome {
        Status::FAILED.after_reporting(&error);
    }
    session.wait(|| true, |timeout| inbox.receive(timeout))?;
    Ok(session)
}

impl Backend for AttachSession {
    fn snapshot(&self) -> &Snapshot {
        self.collector.snapshot()
    }

    fn receive(&mut self, events: Vec<Event>) -> anyhow::Result<()> {
        self.collector.receive(events)
    }

    fn tick(&mut self) {
        self.refresh();
    }

    fn perform(&mut self, command: BackendCommand) -> Option<Notice> {
        self.collector.perform(command)
    }

    fn take_notice(&mut self) -> Option<Notice> {
        self.collector.take_notice()
    }
}
