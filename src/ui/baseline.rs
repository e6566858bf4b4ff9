//! An earlier snapshot that rows are compared with.

use ratatui::text::Line;
use rustc_hash::FxHashMap;

use super::styles::{StyleRole, Styles};
use crate::analysis::diff::{self, Change, ChangeVerdict, Metric};
use crate::model::{Benchmark, Device, Kernel, Snapshot};
use crate::units;

/// Rows are compared one at a time as they are drawn, so a frame never pays for the whole file.
pub struct BaselineSnapshot {
    pub name: String,
    devices: Vec<Device>,
    kernels: FxHashMap<String, Vec<Kernel>>,
    benchmarks: Vec<Benchmark>,
}

impl BaselineSnapshot {
    pub fn new(name: String, mut snapshot: Snapshot) -> Self {
        // A worker sizes its launches to the device's speed, so only its results are comparable.
        snapshot.take_workers();
        let mut kernels = FxHashMap::<_, Vec<_>>::default();
        for kernel in snapshot.kernels {
            let row = Kernel { variant: kernel.variant, code: kernel.code, ..timings(&kernel) };
            kernels.entry(kernel.name).or_default().push(row);
        }
        Self {
            name,
            devices: identities(&snapshot.devices),
            kernels,
            benchmarks: snapshot.benchmarks,
        }
    }

    /// The rows with the kernel's code. A name's only variant may have been edited since, and an older
    /// file has no codes, so those go by number.
    fn counterparts(&self, kernel: &Kernel) -> impl Iterator<Item = &Kernel> {
        let rows = self.kernels.get(&kernel.name).map_or(&[][..], Vec::as_slice);
        let (code, variant) = (kernel.code, kernel.variant);
        let has_code = code.is_some() && rows.iter().any(|old| old.code == code);
        let is_alone = rows.iter().all(|old| old.variant.is_first());
        rows.iter().filter(move |old| match has_code {
            true => old.code == code,
            false => old.variant == variant && (is_alone || old.code.and(code).is_none()),
        })
    }

    /// The changes of the median and of the total.
    pub fn kernel_changes(&self, snapshot: &Snapshot, kernel: &Kernel) -> Vec<Change> {
        let kernels = self.counterparts(kernel).map(timings).collect();
        let new = Snapshot { kernels: vec![timings(kernel)], ..Snapshot::default() };
        self.compare(Snapshot { kernels, ..Snapshot::default() }, new, snapshot)
    }

    /// The kernel's median divided by the baseline's. It is cheap enough to sort every row by.
    pub fn median_ratio(&self, kernel: &Kernel) -> Option<f64> {
        let old = self.counterparts(kernel).find_map(|old| old.p50_ns)?;
        Some(kernel.p50_ns? as f64 / old.max(1) as f64)
    }

    pub fn has_kernel(&self, kernel: &Kernel) -> bool {
        self.counterparts(kernel).next().is_some()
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

/// `+12%`, `-30%`, `4.10×`, or `same` where the change is within its uncertainty.
pub fn cell(styles: &Styles, change: Option<&Change>) -> Line<'static> {
    let Some(change) = change else { return styles.span(StyleRole::Dim, units::UNKNOWN).into() };
    let text = match change.ratio {
        _ if change.verdict == ChangeVerdict::NoClearChange => "same".to_owned(),
        ratio @ 2.0.. => format!("{}×", units::number(ratio)),
        ratio => format!("{:+.0}%", (ratio - 1.0) * 100.0),
    };
    styles.span(crate::report::kernel::change_tone(change).into(), text).into()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CodeHash, KernelVariant};

    #[test]
    fn a_kernel_is_compared_with_the_same_code_or_with_its_name_s_only_variant() {
        let kernel = |name: &str, variant, code: Option<u64>, p50_ns| Kernel {
            name: name.into(),
            variant: KernelVariant(variant),
            code: code.map(CodeHash),
            p50_ns: Some(p50_ns),
            ..Kernel::default()
        };
        let kernels = vec![
            kernel("k", 1, Some(7), 10),
            kernel("k", 2, Some(8), 20),
            kernel("edited", 1, Some(7), 25),
            kernel("older", 1, None, 10),
            kernel("older", 2, None, 50),
        ];
        let old = BaselineSnapshot::new(String::new(), Snapshot { kernels, ..Snapshot::default() });
        let new = [("k", 1, 8), ("k", 2, 7), ("k", 2, 9), ("edited", 1, 9), ("older", 2, 9)];
        let ratios = new
            .map(|(name, variant, code)| old.median_ratio(&kernel(name, variant, Some(code), 100)));
        assert_eq!(ratios, [Some(5.0), Some(10.0), None, Some(4.0), Some(2.0)]);
    }
}
