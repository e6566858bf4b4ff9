//! The thread that follows a program and its children until they have ended.

use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::devices::Devices;
use super::directory::Directory;
use super::inbox::Inbox;
use super::symbols::Resolver;
use super::traced::Traced;
use super::{Progress, not_traced};
use crate::model::{Device, Event, EventSink};

/// The tracer never wakes cltop, which would cost the program a system call. The fastest
/// programs take a few times this long to fill their ring.
const INTERVAL: Duration = Duration::from_millis(25);
/// How long a child that outlives the program has to call OpenCL. A daemon never does.
const GRACE: Duration = Duration::from_secs(2);

pub enum Order {
    NameDevices(Vec<Device>),
    StopWaiting,
}

pub struct Watch {
    directory: Directory,
    inbox: Inbox,
    program: Arc<Mutex<Child>>,
    program_name: OsString,
    status: Option<ExitStatus>,
    sink: EventSink,
    resolver: Resolver,
    devices: Option<Devices>,
    traced: Vec<Traced>,
    has_traced_any: bool,
}

impl Watch {
    pub fn new(
        directory: Directory,
        listener: UnixListener,
        program: Arc<Mutex<Child>>,
        program_name: OsString,
        sink: EventSink,
    ) -> Self {
        Self {
            directory,
            inbox: Inbox::new(listener),
            program,
            program_name,
            status: None,
            resolver: Resolver::start(sink.clone()),
            sink,
            devices: None,
            traced: Vec::new(),
            has_traced_any: false,
        }
    }

    pub fn run(mut self, orders: &Receiver<Order>, report: &dyn Fn(Progress)) {
        let (mut pause, mut is_patient, mut has_told_of_waiting) = (Duration::ZERO, true, false);
        let (mut active_at, mut was_deserted) = (Instant::now(), false);
        let status = loop {
            match orders.recv_timeout(pause) {
                Ok(Order::NameDevices(devices)) => {
                    self.devices.get_or_insert_with(|| Devices::new(devices));
                }
                Ok(Order::StopWaiting) => is_patient &= self.status.is_none(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.look_at_processes();
            pause = if self.read() { Duration::ZERO } else { INTERVAL };

            let running = self.traced.iter().filter(|it| it.is_running()).count();
            let has_unread = running < self.traced.len();
            match self.status {
                Some(status) if !has_unread && !is_patient => break status,
                Some(status) if self.traced.is_empty() => {
                    // In the middle of `exec` a process has no tracer, so it takes two looks.
                    let is_deserted = self.directory.users() == 0;
                    if is_deserted && was_deserted || active_at.elapsed() > GRACE {
                        break status;
                    }
                    was_deserted = is_deserted;
                    continue;
                }
                Some(_) if running > 0 && !std::mem::replace(&mut has_told_of_waiting, true) => {
                    report(Progress::Waiting { processes: running });
                }
                _ => {}
            }
            (active_at, was_deserted) = (Instant::now(), false);
        };
        self.conclude();
        report(Progress::Finished(status));
    }

    fn look_at_processes(&mut self) {
        // Asked first, so that all that an ended program handed over has arrived.
        let (pid, status) = {
            let mut program = super::lock(&self.program);
            (program.id(), program.try_wait().ok().flatten())
        };
        for (pid, region) in self.inbox.arrivals() {
            // After `exec`, a process comes again.
            self.traced.iter_mut().filter(|old| old.pid == pid).for_each(|old| old.end(None));
            self.traced.push(Traced::new(pid, region));
            self.has_traced_any = true;
        }
        for traced in self.traced.iter_mut().filter(|traced| traced.is_running()) {
            if traced.pid != pid || self.status.is_some() {
                if traced.is_gone() {
                    traced.end(None);
                }
            } else if let Some(status) = status {
                traced.end(Some(status.into()));
            }
        }
        self.status = status;
    }

    /// Sends a batch for each process, and says whether more is waiting.
    fn read(&mut self) -> bool {
        let Some(devices) = &mut self.devices else {
            self.traced.iter_mut().for_each(|traced| _ = traced.fetch(usize::MAX));
            return false;
        };
        let mut is_behind = false;
        self.traced.retain_mut(|traced| {
            let mut events = Vec::new();
            let has_more = traced.read(devices, &mut events);
            self.sink.send_all(events);
            traced.request_symbols(&self.resolver);
            is_behind |= has_more;
            has_more || traced.is_running()
        });
        is_behind
    }

    /// Says what the figures leave out.
    fn conclude(self) {
        self.resolver.finish();
        let missed = self.directory.missed_processes() + self.inbox.refused;
        let problems = [
            not_traced::left_running(self.directory.users()),
            match self.has_traced_any {
                true => not_traced::missed(missed),
                false => Some(not_traced::nothing_attached(&self.program_name, missed)),
            },
        ];
        self.sink.send_all(problems.into_iter().flatten().map(Event::Problem).collect());
    }
}
