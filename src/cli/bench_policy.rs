//! Decides when a device's worker may run.

use std::collections::BTreeMap;

use crate::analysis::busy;
use crate::bench::{self, Plan};
use crate::config::Settings;
use crate::model::clock::{self, SECOND};
use crate::model::{Device, DeviceId, Event, EventSink, Nanos, Snapshot, WorkerState};
use crate::share::Watcher;
use crate::store::Store;
use crate::worker::{self, Supervisor};

/// How long sensors and other cltops get to tell whether a device is busy.
const PATIENCE: Nanos = 3 * SECOND;
/// How long a busy device must have been idle. A shorter lull may be part of someone's job.
const LULL: Nanos = 10 * SECOND;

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
    starts_by_itself: bool,
    discovered_at: Option<Nanos>,
    standings: BTreeMap<DeviceId, DeviceState>,
}

impl BenchPolicy {
    /// Discovers the devices in the background.
    pub fn start(
        settings: &Settings,
        starts_by_itself: bool,
        sink: EventSink,
    ) -> std::io::Result<Self> {
        let bench = bench::Options { trailing_empty_kernel: settings.trailing_empty_kernel };
        let supervisor = Supervisor::start(worker::Options { bench, keep_sampling: true }, sink)?;
        Ok(Self { supervisor, starts_by_itself, discovered_at: None, standings: BTreeMap::new() })
    }

    /// Call it whenever the store has changed.
    pub fn steer(&mut self, store: &mut Store) {
        let (snapshot, now) = (store.snapshot(), clock::now());
        if snapshot.discovering {
            return;
        }
        let discovered_at = *self.discovered_at.get_or_insert_with(|| {
            let due = measurable(&snapshot.devices).filter(|_| self.starts_by_itself);
            self.standings.extend(due.map(|device| (device, DeviceState::Waiting { until: now })));
            now
        });
        let is_unsure = |device| {
            now < discovered_at + PATIENCE
                && (snapshot.sensors(Some(device)).is_none() || Watcher::expects_accounts())
        };
        let mut news = Vec::new();
        for (&device, standing) in &mut self.standings {
            let is_traced = || busy::traced_user(snapshot, device).is_some();
            match (&*standing, busy::reason(snapshot, device)) {
                (DeviceState::Waiting { .. }, Some(reason)) => {
                    *standing = DeviceState::Waiting { until: now + LULL };
                    news.push(Event::Worker { device, state: WorkerState::HeldBack { reason } });
                }
                (&DeviceState::Waiting { until }, None) if now >= until && !is_unsure(device) => {
                    *standing = DeviceState::Started;
                    match self.starts_by_itself {
                        true => self.supervisor.bench(device, Plan::quick()),
                        false => news.push(Event::Worker { device, state: WorkerState::Off }),
                    }
                }
                (DeviceState::Started, Some(reason))
                    if is_traced() && is_working(snapshot, device) =>
                {
                    *standing = DeviceState::Waiting { until: now + LULL };
                    self.supervisor.stop(device, reason);
                }
                (DeviceState::Forced, _) if !is_traced() => *standing = DeviceState::Started,
                _ => {}
            }
        }
        if !news.is_empty() {
            store.apply(news);
        }
    }

    /// Runs a plan whether or not the device is busy.
    pub fn force(&mut self, device: DeviceId, plan: Plan) {
        self.standings.insert(device, DeviceState::Forced);
        self.supervisor.bench(device, plan);
    }

    pub fn cancel(&self, device: Option<DeviceId>) {
        self.supervisor.cancel(device);
    }
}

fn is_working(snapshot: &Snapshot, device: DeviceId) -> bool {
    use WorkerState::{Measuring, Queued, Sampling};
    snapshot
        .worker(device)
        .is_some_and(|it| matches!(it.state, Queued | Measuring { .. } | Sampling))
}

/// The usable devices, without those that repeat another of them.
pub fn measurable(devices: &[Device]) -> impl Iterator<Item = DeviceId> {
    let is_listed = |id| devices.iter().any(|device| device.id == id);
    let is_first = move |device: &&Device| !device.duplicate_of.is_some_and(is_listed);
    devices.iter().filter(is_first).filter(|device| device.is_usable()).map(|device| device.id)
}
