//! The interface to the supervisor thread, which discovers and benchmarks devices.

use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use super::discovery::diagnose_until;
use super::scheduler::{Scheduler, SupervisorCommand, SupervisorOptions};
use crate::model::{DeviceId, Event, EventSink};
use crate::protocol::Plan;

/// How long quitting waits for the workers to be killed. They die with cltop in any case.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(300);

/// No method blocks. Dropping it ends all workers.
pub struct Supervisor {
    commands: Sender<SupervisorCommand>,
    /// Wakes the thread, which sleeps in `poll`.
    waker: UnixStream,
    /// Closing this interrupts discovery.
    quit: Option<PipeWriter>,
    /// Disconnects when the thread has cleaned up.
    ended: Mutex<Receiver<()>>,
}

impl Supervisor {
    /// Discovers the devices in the background, and sends [`Event::Discovered`].
    pub fn start(options: SupervisorOptions, sink: EventSink) -> io::Result<Self> {
        let (commands, receiver) = mpsc::channel();
        let (waker, wakeups) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        wakeups.set_nonblocking(true)?;
        let (quitting, quit) = io::pipe()?;
        let (running, ended) = mpsc::channel();
        thread::Builder::new().name("supervisor".to_owned()).spawn(move || {
            let _running = running;
            let report = diagnose_until(Some(quitting.as_fd()));
            if !super::process::wait([], Some(quitting.as_fd()), Some(Duration::ZERO)) {
                sink.send(Event::Discovered(report.discovery.clone()));
                Scheduler::new(report, options).run(&receiver, &wakeups, &sink);
            }
        })?;
        Ok(Self { commands, waker, quit: Some(quit), ended: Mutex::new(ended) })
    }

    /// Queues a plan. Devices are measured one at a time, so that they do not disturb each other.
    pub fn bench(&self, device: DeviceId, plan: Plan) {
        self.send(SupervisorCommand::Bench(device, plan));
    }

    /// Cancels the running and queued plans of one device, or of all. Finished results are kept.
    pub fn cancel(&self, device: Option<DeviceId>) {
        self.send(SupervisorCommand::Cancel(device));
    }

    /// Ends a device's worker, and with it the context. The device is then held back.
    pub fn stop(&self, device: DeviceId, reason: String) {
        self.send(SupervisorCommand::Stop(device, reason));
    }

    fn send(&self, command: SupervisorCommand) {
        // Both errors are harmless: the thread has ended, or a wake-up is already pending.
        let _ = self.commands.send(command);
        let _ = (&self.waker).write(&[0]);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.quit = None;
        self.send(SupervisorCommand::Quit);
        if let Ok(ended) = self.ended.get_mut() {
            let _ = ended.recv_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}
