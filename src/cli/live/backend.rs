//! Keeps the live view's sources going, and decides when benchmarks may run.

use std::collections::BTreeSet;
use std::thread;

use crate::analysis::busy;
use crate::bench::{self, Plan};
use crate::cli::status::WrongUsage;
use crate::config::Settings;
use crate::formats::baseline;
use crate::model::clock::{self, SECOND};
use crate::model::{
    self, DeviceId, Discovery, Event, EventSink, Nanos, Problem, SelectError, Snapshot, WorkerState,
};
use crate::sensors::Monitor;
use crate::share::Watcher;
use crate::store::Store;
use crate::ui::{Backend, Command, Notice, is_measuring};
use crate::worker::{self, Supervisor};

/// How long the quick suite waits for sensors and other cltops to tell whether a device is busy.
const PATIENCE: Nanos = 3 * SECOND;

pub struct Scope {
    /// What the user typed to hide all other devices.
    pub device: Option<String>,
    pub bench_at_start: bool,
    /// Whether to show the programs that other cltops trace.
    pub other_programs: bool,
}

pub struct Live {
    pub store: Store,
    scope: Scope,
    sink: EventSink,
    supervisor: Supervisor,
    monitor: Monitor,
    watcher: Option<Watcher>,
    discovered_at: Nanos,
    /// The devices whose quick suite has yet to be started or held back.
    undecided: Vec<DeviceId>,
    /// The user asked for their benchmarks, so these go on beside a traced program.
    forced: BTreeSet<DeviceId>,
    /// Held back for the sake of a traced program.
    yielded: BTreeSet<DeviceId>,
    /// They have results that are not in the cache yet.
    measured: BTreeSet<DeviceId>,
}

impl Live {
    /// Nothing here waits for a driver.
    pub fn start(settings: &Settings, scope: Scope, sink: EventSink) -> anyhow::Result<Self> {
        let bench = bench::Options { trailing_empty_kernel: settings.trailing_empty_kernel };
        let options = worker::Options { bench, keep_sampling: true };
        Ok(Self {
            store: Store::new(),
            scope,
            supervisor: Supervisor::start(options, sink.clone())?,
            monitor: Monitor::start(settings.refresh, sink.clone()),
            sink,
            watcher: None,
            discovered_at: 0,
            undecided: Vec::new(),
            forced: BTreeSet::new(),
            yielded: BTreeSet::new(),
            measured: BTreeSet::new(),
        })
    }

    fn adopt(&mut self, discovery: &mut Discovery) -> anyhow::Result<()> {
        if let Some(wanted) = &self.scope.device {
            match model::select(&discovery.devices, wanted) {
                Ok(device) => discovery.devices = vec![device.clone()],
                // The screen says why there is none.
                Err(SelectError::NoDevices(_)) => {}
                Err(error) => return Err(WrongUsage(error.to_string()).into()),
            }
        }
        let devices = &discovery.devices;
        self.monitor.watch(devices);
        self.store.apply(devices.iter().flat_map(baseline::load).map(Event::Measured));
        self.watcher = self.scope.other_programs.then(|| Watcher::start(self.sink.clone()));
        self.discovered_at = clock::now();
        if self.scope.bench_at_start {
            self.undecided = distinct(devices).collect();
        }
        Ok(())
    }

    fn set_state(&mut self, device: DeviceId, state: WorkerState) {
        self.store.apply([Event::Worker { device, state }]);
    }

    fn start_where_idle(&mut self) {
        let is_overdue = clock::now() - self.discovered_at >= PATIENCE;
        for device in std::mem::take(&mut self.undecided) {
            let snapshot = self.store.snapshot();
            let is_unsure = snapshot.sensors(Some(device)).is_none() || Watcher::expects_accounts();
            if is_unsure && !is_overdue {
                self.undecided.push(device);
            } else if let Some(reason) = busy::reason(snapshot, device) {
                self.yielded.extend(busy::traced_user(snapshot, device).map(|_| device));
                self.set_state(device, WorkerState::HeldBack { reason });
            } else {
                self.supervisor.bench(device, Plan::quick());
            }
        }
    }

    /// Ends the worker of a device that a traced program has begun to use.
    fn yield_to_programs(&mut self) {
        let snapshot = self.store.snapshot();
        let mut freed = Vec::new();
        for model::Worker { device, state, .. } in &snapshot.workers {
            let is_used = busy::traced_user(snapshot, *device).is_some();
            let is_working =
                is_measuring(snapshot, Some(*device)) || *state == WorkerState::Sampling;
            if !is_used {
                let is_held = matches!(state, WorkerState::HeldBack { .. });
                freed.extend((is_held && self.yielded.remove(device)).then_some(*device));
                if *state == WorkerState::Sampling {
                    self.forced.remove(device);
                }
            } else if is_working && !self.forced.contains(device) && self.yielded.insert(*device) {
                self.supervisor.stop(*device, busy::reason(snapshot, *device).unwrap_or_default());
            }
        }
        freed.into_iter().for_each(|device| self.set_state(device, WorkerState::Off));
    }

    fn cache_finished_results(&mut self) {
        let snapshot = self.store.snapshot();
        let finished = self.measured.extract_if(.., |&id| !is_measuring(snapshot, Some(id)));
        for device in finished.filter_map(|id| snapshot.device(id)).cloned() {
            let (results, sink) = (snapshot.benchmarks.clone(), self.sink.clone());
            thread::spawn(move || {
                if let Err(error) = baseline::store(&device, &results) {
                    let message = format!("the results are not kept: {error:#}");
                    sink.send(Event::Problem(Problem {
                        source: "cache".into(),
                        message,
                        mend: None,
                    }));
                }
            });
        }
    }

    fn bench(&mut self, device: Option<DeviceId>, plan: Plan) -> Notice {
        let snapshot = self.store.snapshot();
        if is_measuring(snapshot, device) {
            self.supervisor.cancel();
            return Notice::Done("Cancelled. The finished results stay.".into());
        }
        let devices: Vec<_> = match device {
            Some(device) => vec![device],
            None => distinct(&snapshot.devices).collect(),
        };
        if devices.is_empty() {
            return Notice::Failed("There is no device to benchmark".into());
        }
        for &device in &devices {
            self.undecided.retain(|&other| other != device);
            self.yielded.remove(&device);
            self.forced.insert(device);
            self.supervisor.bench(device, plan.clone());
        }
        let suite = if plan.quick { "quick" } else { "whole" };
        let names: Vec<_> = devices.iter().map(DeviceId::to_string).collect();
        let busy = devices.iter().find_map(|&device| busy::reason(snapshot, device));
        let warning = busy.map(|reason| format!(", although it is busy: {reason}"));
        let warning = warning.unwrap_or_default();
        Notice::Done(format!("Running the {suite} suite on {}{warning}", names.join(", ")))
    }
}

/// The devices that can be measured, without those that repeat another of them.
fn distinct(devices: &[model::Device]) -> impl Iterator<Item = DeviceId> {
    let is_listed = |id| devices.iter().any(|device| device.id == id);
    let is_first = move |device: &&model::Device| !device.duplicate_of.is_some_and(is_listed);
    devices.iter().filter(is_first).filter(|device| device.is_usable()).map(|device| device.id)
}

impl Backend for Live {
    fn snapshot(&self) -> &Snapshot {
        self.store.snapshot()
    }

    fn receive(&mut self, mut events: Vec<Event>) -> anyhow::Result<()> {
        for event in &mut events {
            match event {
                Event::Discovered(discovery) => self.adopt(discovery)?,
                Event::Measured(result) => _ = self.measured.insert(result.device),
                _ => {}
            }
        }
        self.store.apply(events);
        self.start_where_idle();
        self.yield_to_programs();
        self.cache_finished_results();
        Ok(())
    }

    fn tick(&mut self) {
        self.store.tick(clock::now());
        self.start_where_idle();
    }

    fn perform(&mut self, command: Command) -> Notice {
        match command {
            Command::Bench { device, is_full: true } => self.bench(device, Plan::full()),
            Command::Bench { device, is_full: false } => self.bench(device, Plan::quick()),
            Command::ResetStatistics => {
                self.store.reset_statistics();
                Notice::Done("Counts, timings and peaks start afresh".into())
            }
        }
    }
}
