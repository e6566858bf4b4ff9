//! An earlier snapshot that rows are compared with.

use ratatui::text::Line;
use rustc_hash::FxHashMap;

use super::styles::{StyleRole, Styles};
use crate::analysis::diff::{self, Change, ChangeVerdict, Metric};
use crate::model::{Benchmark, Device, Kernel, KernelId, Snapshot};
use crate::units;

/// Rows are compared one at a time as they are drawn, so a frame never pays for the whole file.
pub struct BaselineSnapshot {
    pub name: String,
    devices: Vec<Device>,
    kernels: FxHashMap<KernelId, Vec<Kernel>>,
    benchmarks: Vec<Benchmark>,
}

impl BaselineSnapshot {
    pub fn new(name: String, mut snapshot: Snapshot) -> Self {
        // A worker sizes its launches to the device's speed, so only its results are comparable.
        snapshot.take_workers();
        let mut kernels = FxHashMap::<_, Vec<_>>::default();
        for kernel in snapshot.kernels {
            kernels.entry(kernel.id()).or_default().push(timings(&kernel));
        }
        Self {
            name,
            devices: identities(&snapshot.devices),
            kernels,
            benchmarks: snapshot.benchmarks,
        }
    }

    /// The changes of the median and of the total.
    pub fn kernel_changes(&self, snapshot: &Snapshot, kernel: &Kernel) -> Vec<Change> {
        let kernels = self.kernels.get(&kernel.id()).cloned().unwrap_or_default();
        let new = Snapshot { kernels: vec![timings(kernel)], ..Snapshot::default() };
        self.compare(Snapshot { kernels, ..Snapshot::default() }, new, snapshot)
    }

    /// The kernel's median divided by that of the baseline's kernel of the same name and variant. It is cheap
    /// enough to sort every row by.
    pub fn median_ratio(&self, kernel: &Kernel) -> Option<f64> {
        let old = self.kernels.get(&kernel.id())?.iter().find_map(|old| old.p50_ns)?;
        Some(kernel.p50_ns? as f64 / old.max(1) as f64)
    }

    pub fn has_kernel(&self, kernel: &Kernel) -> bool {
        self.kernels.contains_key(&kernel.id())
    }

    pub fn has_benchmarks(&self) -> bool {
        !self.benchmarks.is_empty()
    }

    pub fn benchmark_change(&self, snapshot: &Snapshot, row: &Benchmark) -> Option<Change> {
        let is_same = |old: &&Benchmark| (&old.name, old.size_bytes) == (&row.name, row.size_bytes);
        let benchmarks = self.benchmarks.iter().filter(is_same).cloned().collect();
        let new = Snapshot { benchmarks: vec![row.clone()], ..Snapshot::default() };
        self.compare(Snapshot { benchmarks, ..Snapshot::default() }, new, snapshot).pop()
    }

    fn compare(&self, mut old: Snapshot, mut new: Snapshot, current: &Snapshot) -> Vec<Change> {
        (old.devices, new.devices) = (self.devices.clone(), identities(&current.devices));
        diff::compare(&old, &new).changes
    }
}

pub fn median(changes: Vec<Change>) -> Option<Change> {
    changes.into_iter().find(|change| change.metric == Metric::Median)
}

pub fn role(change: &Change) -> StyleRole {
    match change.verdict {
        ChangeVerdict::Worse => StyleRole::Error,
        ChangeVerdict::Better => StyleRole::Good,
        ChangeVerdict::NoClearChange => StyleRole::Dim,
    }
}

/// `+12%`, `-30%`, `4.10×`, or `same` where the change is within its uncertainty.
pub fn cell(styles: &Styles, change: Option<&Change>) -> Line<'static> {
    let Some(change) = change else { return styles.span(StyleRole::Dim, units::UNKNOWN).into() };
    let text = match change.ratio {
        _ if change.verdict == ChangeVerdict::NoClearChange => "same".to_owned(),
        ratio @ 2.0.. => format!("{}×", units::number(ratio)),
        ratio => format!("{:+.0}%", (ratio - 1.0) * 100.0),
    };
    styles.span(role(change), text).into()
}

fn identities(devices: &[Device]) -> Vec<Device> {
    let identity = |device: &Device| Device {
        id: device.id,
        name: device.name.clone(),
        kind: device.kind,
        ..Device::default()
    };
    devices.iter().map(identity).collect()
}

/// A copy of the kernel with only the fields that are compared.
fn timings(kernel: &Kernel) -> Kernel {
    let Kernel { device, launches, timed, total_ns, p50_ns, .. } = *kernel;
    let name = kernel.name.clone();
    let mut row = Kernel { device, name, launches, timed, total_ns, p50_ns, ..Kernel::default() };
    row.phases.running.clone_from(&kernel.phases.running);
    row
}
