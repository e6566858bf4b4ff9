//! The supervisor's thread: it runs queued plans one at a time, and watches every worker.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::discovery::Examination;
use super::link;
use super::station::{Loss, Station};
use super::supervisor::Options;
use super::watchdog::{BUSY_TICK, RESTING_TICK};
use crate::bench::Plan;
use crate::model::{Device, DeviceId, Event, EventSink, Problem, ProcessId, WorkerState};

/// A plan is given up at this many lost workers: the fault is then not one benchmark's.
const LOSSES_PER_PLAN: u32 = 3;

pub enum Order {
    Bench(DeviceId, Plan),
    Cancel(Option<DeviceId>),
    Stop(DeviceId, String),
    Quit,
}

struct Turn {
    device: DeviceId,
    plan: Plan,
    losses: u32,
}

pub struct Schedule {
    exam: Examination,
    options: Options,
    stations: BTreeMap<DeviceId, Station>,
    /// A device's workers all have one id, so that a new one's rows replace the last one's.
    processes: BTreeMap<DeviceId, ProcessId>,
    queue: VecDeque<Turn>,
    /// The workers that the running plan has lost.
    losses: u32,
    events: Vec<Event>,
}

impl Schedule {
    pub fn new(exam: Examination, options: Options) -> Self {
        let (stations, processes, queue) = Default::default();
        Self { exam, options, stations, processes, queue, losses: 0, events: Vec::new() }
    }

    pub fn run(mut self, orders: &Receiver<Order>, mut bell: &UnixStream, sink: &EventSink) {
        loop {
            for order in orders.try_iter() {
                match order {
                    Order::Bench(device, plan) => self.enqueue(device, plan),
                    Order::Cancel(device) => self.cancel(device),
                    Order::Stop(device, reason) => {
                        self.end(device, WorkerState::HeldBack { reason })
                    }
                    Order::Quit => return,
                }
            }
            self.devices().into_iter().for_each(|device| self.look_at(device));
            self.start_next();
            sink.send_all(mem::take(&mut self.events));
            let links = self.stations.values().map(|station| &station.link);
            if link::wait(links, Some(bell.as_fd()), self.tick()) {
                let _ = bell.read(&mut [0; 256]);
            }
        }
    }

    fn devices(&self) -> Vec<DeviceId> {
        self.stations.keys().copied().collect()
    }

    fn is_measuring(&self) -> bool {
        self.stations.values().any(|station| station.progress.is_some())
    }

    /// Without a worker, only an order wakes the thread.
    fn tick(&self) -> Option<Duration> {
        let tick = |station: &Station| match station {
            Station { has_backlog: true, .. } => Duration::ZERO,
            Station { progress: Some(_), .. } => BUSY_TICK,
            _ => RESTING_TICK,
        };
        self.stations.values().map(tick).min()
    }

    fn tell(&mut self, device: DeviceId, state: WorkerState) {
        self.events.push(Event::Worker { device, state });
    }

    fn enqueue(&mut self, device: DeviceId, plan: Plan) {
        // A key that is held down queues a plan once.
        let running = self.stations.get(&device).and_then(|station| station.progress.as_ref());
        let (is_busy, running) =
            (running.is_some(), running.filter(|run| run.cancelled_at.is_none()));
        let queued = self.queue.iter().filter(|turn| turn.device == device).map(|turn| &turn.plan);
        if queued.chain(running.map(|run| &run.plan)).any(|other| *other == plan) {
            return;
        }
        self.queue.push_back(Turn { device, plan, losses: 0 });
        if !is_busy {
            self.tell(device, WorkerState::Queued);
        }
    }

    fn cancel(&mut self, only: Option<DeviceId>) {
        let is_meant = |device: DeviceId| only.is_none_or(|only| only == device);
        let dropped;
        (dropped, self.queue) =
            mem::take(&mut self.queue).into_iter().partition(|turn| is_meant(turn.device));
        for Turn { device, .. } in dropped {
            match self.stations.get(&device) {
                Some(Station { progress: Some(_), .. }) => {}
                Some(_) => self.tell(device, WorkerState::Sampling),
                None => self.tell(device, WorkerState::Off),
            }
        }
        self.stations.values_mut().filter(|it| is_meant(it.device.id)).for_each(Station::cancel);
    }

    fn end(&mut self, device: DeviceId, state: WorkerState) {
        self.queue.retain(|turn| turn.device != device);
        self.events.extend(self.stations.remove(&device).map(|station| station.close(None)));
        self.tell(device, state);
    }

    fn start_next(&mut self) {
        while !self.is_measuring()
            && let Some(Turn { device: id, plan, losses }) = self.queue.pop_front()
        {
            let Some(device) = self.exam.discovery.devices.iter().find(|one| one.id == id) else {
                self.tell(id, WorkerState::Failed { message: format!("There is no device {id}.") });
                continue;
            };
            let process = *self.processes.entry(id).or_insert_with(ProcessId::random);
            let (view, options) = (&self.exam.view, self.options.bench);
            let open = || Station::open(device, process, view, options, &mut self.events);
            match self.stations.remove(&id).map_or_else(open, Ok) {
                Ok(mut station) => {
                    station.run(plan);
                    self.stations.insert(id, station);
                    self.losses = losses;
                    let benchmark = "preparing".to_owned();
                    self.tell(id, WorkerState::Measuring { benchmark, done: 0, total: 1 });
                }
                Err(failure) => self.report(&device.clone(), &Loss::Failure(failure)),
            }
        }
    }

    fn look_at(&mut self, device: DeviceId) {
        let Some(mut station) = self.stations.remove(&device) else { return };
        let has_more = self.queue.iter().any(|turn| turn.device == device);
        match station.look(&mut self.events) {
            Err(loss) => return self.carry_on(station, &loss),
            Ok(false) if station.ignores_cancel() => {
                self.events.push(station.close(None));
                return self
                    .tell(device, if has_more { WorkerState::Queued } else { WorkerState::Off });
            }
            Ok(false) => {}
            Ok(true) if has_more => self.tell(device, WorkerState::Queued),
            Ok(true) if self.options.keep_sampling => self.tell(device, WorkerState::Sampling),
            Ok(true) => {
                self.events.push(station.close(None));
                return self.tell(device, WorkerState::Off);
            }
        }
        self.stations.insert(device, station);
    }

    /// Reports a lost worker, and queues the rest of its plan if one benchmark can be to blame.
    fn carry_on(&mut self, mut station: Station, loss: &Loss) {
        let device = station.device.clone();
        self.events.extend(station.failed_row(&loss.message(&device)));
        let progress = station.progress.take();
        self.events.push(station.close(Some(loss)));
        self.report(&device, loss);

        // After a hang the device may be wedged, and each further try would cost a deadline.
        let is_crash = matches!(loss, Loss::Failure(failure) if !failure.is_hang());
        let losses = self.losses + 1;
        if let Some(progress) =
            progress.filter(|run| run.cancelled_at.is_none() && !run.begun.is_empty())
            && is_crash
            && losses < LOSSES_PER_PLAN
        {
            let mut plan = progress.plan;
            plan.skipped.extend(progress.begun);
            self.queue.push_front(Turn { device: device.id, plan, losses });
        }
    }

    fn report(&mut self, device: &Device, loss: &Loss) {
        let message = loss.message(device);
        self.events.push(Event::Problem(Problem {
            source: self
                .exam
                .source(device.id.platform)
                .unwrap_or(&device.platform_name)
                .to_owned(),
            message: format!("Device {} ({}): {message}", device.id, device.name),
            fix: loss.fix(),
        }));
        self.tell(device.id, WorkerState::Failed { message });
    }
}
