//! The thread that runs a session.

use std::io::{self, PipeWriter};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;

use super::session::Session;
use super::setup::{self, ReplayOptions};
use super::unpacked_capture::UnpackedCapture;
use super::updates::{ReplayCommand, ReplayUpdate};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// How long quitting waits for the worker to be killed. It dies with cltop in any case.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(300);

/// Dropping it ends the session and its worker.
pub struct SessionThread {
    commands: Option<Sender<ReplayCommand>>,
    /// Closing this interrupts any wait for the worker.
    quit: Option<PipeWriter>,
    /// Disconnects when the thread has ended.
    ended: Receiver<()>,
    _directory: TempDir,
}

impl SessionThread {
    pub fn start(
        data: UnpackedCapture,
        options: ReplayOptions,
        publish: impl Fn(ReplayUpdate) + Send + 'static,
    ) -> anyhow::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix("cltop-replay-").permissions(private).tempdir();
        let directory = directory.context("cannot create a temporary directory")?;
        let ((commands, received), (running, ended)) = (mpsc::channel(), mpsc::channel());
        let ((quitting, quit), path) = (io::pipe()?, directory.path().to_owned());
        thread::Builder::new().name("replay".to_owned()).spawn(move || {
            let _running = running;
            publish(ReplayUpdate::Working("Finding the device".to_owned()));
            let runner = setup::start_runner(&Arc::new(data), &options, &path, quitting);
            match runner.and_then(|runner| Session::start(runner, options, &publish)) {
                Ok(session) => serve(session, &received),
                Err(error) => publish(ReplayUpdate::Failed(error)),
            }
        })?;
        Ok(Self { commands: Some(commands), quit: Some(quit), ended, _directory: directory })
    }

    pub fn send(&self, command: ReplayCommand) {
        // If the session has ended, its last update said why.
        let _ = self.commands.as_ref().map(|commands| commands.send(command));
    }
}

fn serve(mut session: Session, commands: &Receiver<ReplayCommand>) {
    loop {
        match commands.recv_timeout(WATCH_INTERVAL) {
            Ok(command) => session.perform(command),
            Err(RecvTimeoutError::Timeout) => session.replay_if_saved(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Drop for SessionThread {
    fn drop(&mut self) {
        (self.commands, self.quit) = (None, None);
        let _ = self.ended.recv_timeout(SHUTDOWN_TIMEOUT);
    }
}
