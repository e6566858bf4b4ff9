//! The interface to the supervisor thread, which discovers and benchmarks devices.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};

use super::discovery::diagnose_until;
use super::process;
use super::scheduler::{Scheduler, SupervisorCommand, SupervisorOptions};
use super::thread::InterruptibleThread;
use crate::model::{DeviceId, Event, EventSink};
use crate::protocol::Plan;

/// No method blocks. Dropping it ends all workers.
pub struct Supervisor {
    commands: Sender<SupervisorCommand>,
    /// Wakes the thread, which sleeps in `poll`.
    waker: UnixStream,
    _thread: InterruptibleThread,
}

impl Supervisor {
    /// Discovers the devices in the background, and sends [`Event::Discovered`].
    pub fn start(options: SupervisorOptions, sink: EventSink) -> io::Result<Self> {
        let (commands, receiver) = mpsc::channel();
        let (waker, wakeups) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        wakeups.set_nonblocking(true)?;
        let thread = InterruptibleThread::spawn("supervisor", move |quit| {
            let report = diagnose_until(Some(quit.as_fd()));
            if !process::is_readable(quit.as_fd()) {
                sink.send(Event::Discovered(report.discovery.clone()));
                Scheduler::new(report, options).run(&receiver, &wakeups, &sink);
            }
        })?;
        Ok(Self { commands, waker, _thread: thread })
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
        self.send(SupervisorCommand::Quit);
    }
}
