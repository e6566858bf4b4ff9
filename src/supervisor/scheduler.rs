//! The supervisor's thread: it runs queued plans one at a time, and watches every worker.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::bench_worker::{BenchWorker, WorkerError};
use super::discovery::InstallationReport;
use super::process;
use super::watchdog::{BUSY_POLL_INTERVAL, IDLE_POLL_INTERVAL};
use crate::model::{Device, DeviceId, Event, EventSink, Problem, ProcessId, WorkerState};
use crate::protocol::{BenchOptions, Plan};

/// A plan is abandoned after this many crashes, since no single benchmark is then at fault.
const MAX_CRASHES_PER_PLAN: u32 = 3;

#[derive(Debug, Clone, Copy, Default)]
pub struct SupervisorOptions {
    pub bench: BenchOptions,
    /// Whether a worker stays after its plan, and times the empty kernel about once a second.
    pub keep_sampling: bool,
}

pub enum SupervisorCommand {
    Bench(DeviceId, Plan),
    Cancel(Option<DeviceId>),
    Stop(DeviceId, String),
    Quit,
}

/// A queued plan, and how often it has crashed a worker so far.
struct Job {
    device: DeviceId,
    plan: Plan,
    crashes: u32,
}

pub struct Scheduler {
    report: InstallationReport,
    options: SupervisorOptions,
    workers: BTreeMap<DeviceId, BenchWorker>,
    /// A restarted worker keeps its device's id, so that its rows replace its predecessor's.
    process_ids: BTreeMap<DeviceId, ProcessId>,
    queue: VecDeque<Job>,
    /// How often the running plan has crashed its worker.
    crashes: u32,
    events: Vec<Event>,
}

impl Scheduler {
    pub fn new(report: InstallationReport, options: SupervisorOptions) -> Self {
        let (workers, process_ids, queue) = Default::default();
        Self { report, options, workers, process_ids, queue, crashes: 0, events: Vec::new() }
    }

    pub fn run(
        mut self,
        commands: &Receiver<SupervisorCommand>,
        mut waker: &UnixStream,
        sink: &EventSink,
    ) {
        loop {
            for command in commands.try_iter() {
                match command {
                    SupervisorCommand::Bench(device, plan) => self.enqueue(device, plan),
                    SupervisorCommand::Cancel(device) => self.cancel(device),
                    SupervisorCommand::Stop(device, reason) => {
                        self.stop_worker(device, WorkerState::HeldBack { reason })
                    }
                    SupervisorCommand::Quit => return,
                }
            }
            self.devices().into_iter().for_each(|device| self.poll_worker(device));
            self.start_next();
            sink.send_all(mem::take(&mut self.events));
            let processes = self.workers.values().map(|worker| &worker.process);
            if process::wait(processes, Some(waker.as_fd()), self.poll_interval()) {
                let _ = waker.read(&mut [0; 256]);
            }
        }
    }

    fn devices(&self) -> Vec<DeviceId> {
        self.workers.keys().copied().collect()
    }

    fn is_measuring(&self) -> bool {
        self.workers.values().any(|worker| worker.running_plan.is_some())
    }

    /// `None` without workers: only a command then wakes the thread.
    fn poll_interval(&self) -> Option<Duration> {
        let poll_interval = |worker: &BenchWorker| match worker {
            BenchWorker { has_backlog: true, .. } => Duration::ZERO,
            BenchWorker { running_plan: Some(_), .. } => BUSY_POLL_INTERVAL,
            _ => IDLE_POLL_INTERVAL,
        };
        self.workers.values().map(poll_interval).min()
    }

    fn set_state(&mut self, device: DeviceId, state: WorkerState) {
        self.events.push(Event::Worker { device, state });
    }

    fn enqueue(&mut self, device: DeviceId, plan: Plan) {
        // Equal plans are queued once, as when a key auto-repeats.
        let running = self.workers.get(&device).and_then(|worker| worker.running_plan.as_ref());
        let (is_busy, running) =
            (running.is_some(), running.filter(|run| run.cancelled_at.is_none()));
        let queued = self.queue.iter().filter(|job| job.device == device).map(|job| &job.plan);
        if queued.chain(running.map(|run| &run.plan)).any(|other| *other == plan) {
            return;
        }
        self.queue.push_back(Job { device, plan, crashes: 0 });
        if !is_busy {
            self.set_state(device, WorkerState::Queued);
        }
    }

    fn cancel(&mut self, only: Option<DeviceId>) {
        let is_selected = |device: DeviceId| only.is_none_or(|only| only == device);
        let dropped;
        (dropped, self.queue) =
            mem::take(&mut self.queue).into_iter().partition(|job| is_selected(job.device));
        for Job { device, .. } in dropped {
            match self.workers.get(&device) {
                Some(BenchWorker { running_plan: Some(_), .. }) => {}
                Some(_) => self.set_state(device, WorkerState::Sampling),
                None => self.set_state(device, WorkerState::Off),
            }
        }
        self.workers
            .values_mut()
            .filter(|worker| is_selected(worker.device.id))
            .for_each(BenchWorker::cancel);
    }

    fn stop_worker(&mut self, device: DeviceId, state: WorkerState) {
        self.queue.retain(|job| job.device != device);
        self.events.extend(self.workers.remove(&device).map(|worker| worker.close(None)));
        self.set_state(device, state);
    }

    fn start_next(&mut self) {
        while !self.is_measuring()
            && let Some(Job { device: id, plan, crashes }) = self.queue.pop_front()
        {
            let Some(device) = self.report.discovery.devices.iter().find(|one| one.id == id) else {
                let message = format!("There is no device {id}.");
                self.set_state(id, WorkerState::Failed { message });
                continue;
            };
            let process_id = *self.process_ids.entry(id).or_insert_with(ProcessId::random);
            let (visible, options) = (&self.report.visible, self.options.bench);
            let open = || BenchWorker::open(device, process_id, visible, options, &mut self.events);
            match self.workers.remove(&id).map_or_else(open, Ok) {
                Ok(mut worker) => {
                    worker.run(plan);
                    self.workers.insert(id, worker);
                    self.crashes = crashes;
                    let benchmark = "preparing".to_owned();
                    self.set_state(id, WorkerState::Measuring { benchmark, done: 0, total: 1 });
                }
                Err(failure) => self.report_error(&device.clone(), &WorkerError::Failed(failure)),
            }
        }
    }

    fn poll_worker(&mut self, device: DeviceId) {
        let Some(mut worker) = self.workers.remove(&device) else { return };
        let has_more = self.queue.iter().any(|job| job.device == device);
        match worker.poll(&mut self.events) {
            Err(error) => return self.recover(worker, &error),
            Ok(false) if worker.ignores_cancel() => {
                self.events.push(worker.close(None));
                return self.set_state(
                    device,
                    if has_more { WorkerState::Queued } else { WorkerState::Off },
                );
            }
            Ok(false) => {}
            Ok(true) if has_more => self.set_state(device, WorkerState::Queued),
            Ok(true) if self.options.keep_sampling => self.set_state(device, WorkerState::Sampling),
            Ok(true) => {
                self.events.push(worker.close(None));
                return self.set_state(device, WorkerState::Off);
            }
        }
        self.workers.insert(device, worker);
    }

    /// Reports a failed worker. After a crash in a benchmark, queues the rest of its plan.
    fn recover(&mut self, mut worker: BenchWorker, error: &WorkerError) {
        let device = worker.device.clone();
        self.events.extend(worker.failed_row(&error.message(&device)));
        let running_plan = worker.running_plan.take();
        self.events.push(worker.close(Some(error)));
        self.report_error(&device, error);

        // After a hang the device may be unusable, and each retry would cost a full timeout.
        let is_crash = matches!(error, WorkerError::Failed(failure) if !failure.is_hang());
        let crashes = self.crashes + 1;
        if let Some(running_plan) = running_plan
            .filter(|run| run.cancelled_at.is_none() && !run.started_benchmarks.is_empty())
            && is_crash
            && crashes < MAX_CRASHES_PER_PLAN
        {
            let mut plan = running_plan.plan;
            plan.skipped.extend(running_plan.started_benchmarks);
            self.queue.push_front(Job { device: device.id, plan, crashes });
        }
    }

    fn report_error(&mut self, device: &Device, error: &WorkerError) {
        let message = error.message(device);
        self.events.push(Event::Problem(Problem {
            source: self.report.source_of(device).to_owned(),
            message: format!("Device {} ({}): {message}", device.id, device.name),
            fix: error.fix(),
        }));
        self.set_state(device.id, WorkerState::Failed { message });
    }
}
