//! Decides when a device's worker may run.

use std::collections::BTreeMap;

use crate::analysis::busy;
use crate::config::Settings;
use crate::model::clock::{self, SECOND};
use crate::model::{Device, DeviceId, Event, EventSink, Nanos, Snapshot, WorkerState};
use crate::protocol::{BenchOptions, Plan};
use crate::share::Subscriber;
use crate::store::Store;
use crate::supervisor::{self, Supervisor};

/// How long to wait for sensors and other cltops to report whether a device is busy.
const BUSY_CHECK_TIMEOUT: Nanos = 3 * SECOND;
/// How long a busy device must have been idle. A shorter pause may be part of someone's job.
const MIN_IDLE_TIME: Nanos = 10 * SECOND;

enum DeviceState {
    Waiting {
        until: Nanos,
    },
    Started,
    /// The user started it beside a traced program.
    Forced,
}

/// Runs the quick suite on idle devices, and ends a worker when a traced program needs its device.
pub struct BenchPolicy {
    supervisor: Supervisor,
    auto_start: bool,
    discovered_at: Option<Nanos>,
    states: BTreeMap<DeviceId, DeviceState>,
}

impl BenchPolicy {
    /// Discovers the devices in the background.
    pub fn start(settings: &Settings, auto_start: bool, sink: EventSink) -> std::io::Result<Self> {
        let bench = BenchOptions { trailing_empty_kernel: settings.trailing_empty_kernel };
        let supervisor =
            Supervisor::start(supervisor::SupervisorOptions { bench, keep_sampling: true }, sink)?;
        Ok(Self { supervisor, auto_start, discovered_at: None, states: BTreeMap::new() })
    }

    /// Call it whenever the store has changed.
    pub fn update(&mut self, store: &mut Store) {
        let (snapshot, now) = (store.snapshot(), clock::now());
        if snapshot.discovering {
            return;
        }
        let discovered_at = *self.discovered_at.get_or_insert_with(|| {
            let devices = measurable(&snapshot.devices).filter(|_| self.auto_start);
            self.states.extend(devices.map(|device| (device, DeviceState::Waiting { until: now })));
            now
        });
        let awaits_busy_check = |device| {
            now < discovered_at + BUSY_CHECK_TIMEOUT
                && (snapshot.sensors(Some(device)).is_none() || Subscriber::has_publishers())
        };
        let mut events = Vec::new();
        for (&device, state) in &mut self.states {
            let is_traced = || busy::traced_user(snapshot, device).is_some();
            match (&*state, busy::reason(snapshot, device)) {
                (DeviceState::Waiting { .. }, Some(reason)) => {
                    *state = DeviceState::Waiting { until: now + MIN_IDLE_TIME };
                    events.push(Event::Worker { device, state: WorkerState::HeldBack { reason } });
                }
                (&DeviceState::Waiting { until }, None)
                    if now >= until && !awaits_busy_check(device) =>
                {
                    *state = DeviceState::Started;
                    match self.auto_start {
                        true => self.supervisor.bench(device, Plan::quick()),
                        false => events.push(Event::Worker { device, state: WorkerState::Off }),
                    }
                }
                (DeviceState::Started, Some(reason))
                    if is_traced() && has_active_worker(snapshot, device) =>
                {
                    *state = DeviceState::Waiting { until: now + MIN_IDLE_TIME };
                    self.supervisor.stop(device, reason);
                }
                (DeviceState::Forced, _) if !is_traced() => *state = DeviceState::Started,
                _ => {}
            }
        }
        if !events.is_empty() {
            store.apply(events);
        }
    }

    /// Runs a plan whether or not the device is busy.
    pub fn force(&mut self, device: DeviceId, plan: Plan) {
        self.states.insert(device, DeviceState::Forced);
        self.supervisor.bench(device, plan);
    }

    pub fn cancel(&self, device: Option<DeviceId>) {
        self.supervisor.cancel(device);
    }
}

fn has_active_worker(snapshot: &Snapshot, device: DeviceId) -> bool {
    use WorkerState::{Measuring, Queued, Sampling};
    snapshot
        .worker(device)
        .is_some_and(|worker| matches!(worker.state, Queued | Measuring { .. } | Sampling))
}

/// The usable devices, without duplicates.
pub fn measurable(devices: &[Device]) -> impl Iterator<Item = DeviceId> {
    let is_listed = |id| devices.iter().any(|device| device.id == id);
    let is_original = move |device: &&Device| !device.duplicate_of.is_some_and(is_listed);
    devices.iter().filter(is_original).filter(|device| device.is_usable()).map(|device| device.id)
}
