//! `cltop replay` on the screen.

use super::outcome;
use crate::cli::screen::{self, ThemeArgs};
use crate::cli::status::Status;
use crate::config::Settings;
use crate::model::Snapshot;
use crate::replay::{ReplayOptions, UnpackedCapture};
use crate::ui::{Backend, BackendCommand, Notice, ReplayTabs, RunningReplay, SharedReplay};

pub fn run(
    theme: &ThemeArgs,
    settings: &Settings,
    data: UnpackedCapture,
    options: ReplayOptions,
) -> anyhow::Result<Status> {
    let replay = SharedReplay::default();
    let screen =
        theme.open(settings, ReplayTabs { replay: replay.clone(), tunes: options.tunes })?;
    let session = RunningReplay::start(|| Ok(data), options, replay.clone(), screen.waker())?;
    let mut backend = ReplayBackend { session, notice: None, empty: Snapshot::default() };
    Ok(match (screen.run(&mut backend)?, replay.report()) {
        (None, Some(report)) => outcome::status(&report),
        (signal, _) => screen::status(signal),
    })
}

struct ReplayBackend {
    session: RunningReplay,
    notice: Option<Notice>,
    empty: Snapshot,
}

impl Backend for ReplayBackend {
    fn snapshot(&self) -> &Snapshot {
        &self.empty
    }

    fn wake(&mut self) -> anyhow::Result<()> {
        self.notice = self.session.receive()?.or(self.notice.take());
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
