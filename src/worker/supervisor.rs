//! The handle through which the rest of cltop has devices found and measured.

use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use super::discovery::examine_until;
use super::schedule::{Order, Schedule};
use crate::bench::{self, Plan};
use crate::model::{DeviceId, Event, EventSink};

/// How long quitting waits for the workers to be killed. They die with cltop in any case.
const LONGEST_FAREWELL: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub bench: bench::Options,
    /// Whether a worker stays after its plan, and times the empty kernel about once a second.
    pub keep_sampling: bool,
}

/// No method blocks. Dropping it ends all workers.
pub struct Supervisor {
    orders: Sender<Order>,
    /// Wakes the thread, which sleeps in `poll`.
    bell: UnixStream,
    /// Closing this interrupts discovery.
    quit: Option<PipeWriter>,
    /// Disconnects when the thread has cleaned up.
    ended: Mutex<Receiver<()>>,
}

impl Supervisor {
    /// Discovers the devices in the background, and sends [`Event::Discovered`].
    pub fn start(options: Options, sink: EventSink) -> io::Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let (bell, ringing) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        ringing.set_nonblocking(true)?;
        let (quitting, quit) = io::pipe()?;
        let (running, ended) = mpsc::channel();
        thread::Builder::new().name("supervisor".to_owned()).spawn(move || {
            let _running = running;
            let exam = examine_until(Some(quitting.as_fd()));
            if !super::link::wait([], Some(quitting.as_fd()), Some(Duration::ZERO)) {
                sink.send(Event::Discovered(exam.discovery.clone()));
                Schedule::new(exam, options).run(&inbox, &ringing, &sink);
            }
        })?;
        Ok(Self { orders, bell, quit: Some(quit), ended: Mutex::new(ended) })
    }

    /// Queues a plan. Devices are measured one at a time, so that they do not disturb each other.
    pub fn bench(&self, device: DeviceId, plan: Plan) {
        self.order(Order::Bench(device, plan));
    }

    /// Cuts short the running and queued plans of one device, or of all. Finished rows stay.
    pub fn cancel(&self, device: Option<DeviceId>) {
        self.order(Order::Cancel(device));
    }

    /// Ends a device's worker, and with it the context. The device is then held back.
    pub fn stop(&self, device: DeviceId, reason: String) {
        self.order(Order::Stop(device, reason));
    }

    fn order(&self, order: Order) {
        // If the thread has ended nobody listens, and a bell that is full is ringing already.
        let _ = self.orders.send(order);
        let _ = (&self.bell).write(&[0]);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.quit = None;
        self.order(Order::Quit);
        if let Ok(ended) = self.ended.get_mut() {
            let _ = ended.recv_timeout(LONGEST_FAREWELL);
        }
    }
}
