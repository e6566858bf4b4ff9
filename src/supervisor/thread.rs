//! A thread that waits for workers, and stops waiting when cltop quits.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

/// How long quitting waits for the workers to be killed. They die with cltop in any case.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(300);

/// Dropping it interrupts the thread, and gives it a moment to clean up.
pub struct InterruptibleThread {
    quit: Option<PipeWriter>,
    /// Disconnects when the thread has ended.
    ended: Mutex<Receiver<()>>,
}

impl InterruptibleThread {
    /// `work` gets a pipe that becomes readable when it should end.
    pub fn spawn(name: &str, work: impl FnOnce(PipeReader) + Send + 'static) -> io::Result<Self> {
        let ((quitting, quit), (running, ended)) = (io::pipe()?, mpsc::channel());
        thread::Builder::new().name(name.to_owned()).spawn(move || {
            let _running = running;
            work(quitting);
        })?;
        Ok(Self { quit: Some(quit), ended: Mutex::new(ended) })
    }
}

impl Drop for InterruptibleThread {
    fn drop(&mut self) {
        self.quit = None;
        let _ = self.ended.get_mut().map(|ended| ended.recv_timeout(SHUTDOWN_TIMEOUT));
    }
}
