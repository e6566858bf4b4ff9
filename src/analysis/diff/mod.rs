//! Compares two snapshots. docs/snapshots.md explains the method.

mod devices;
mod dominant;
mod findings;
mod gate;
mod overall;
mod statistics;
#[cfg(test)]
mod tests;
mod text;
pub mod uncertainty;
mod variants;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{Distribution, Ending, KernelVariant, Nanos, Process, Role, Snapshot, Unit};
pub use dominant::SideBySide;
pub use findings::FindingChange;
use statistics::{Statistic, Statistics};
use variants::PairedVariants;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Kernel,
    Transfer,
    Memory,
    Benchmark,
    /// A figure of the whole run.
    Run,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Median,
    Total,
    Peak,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Quantity {
    #[serde(rename = "B")]
    Bytes,
    #[serde(untagged)]
    Measured(Unit),
}

impl Quantity {
    fn is_rate(self) -> bool {
        !matches!(self, Self::Bytes | Self::Measured(Unit::Nanoseconds))
    }
}

/// What is compared. It holds nothing that differs between runs, such as a pid or a device id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ComparedItem {
    pub kind: ItemKind,
    /// The kernel, kind of transfer, program or benchmark.
    pub name: String,
    /// Null unless a kernel's variants are compared one by one.
    pub variant: Option<KernelVariant>,
    /// The device's name, in the new snapshot if it has a counterpart there.
    pub device: Option<String>,
    pub size_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeVerdict {
    Worse,
    Better,
    NoClearChange,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub item: ComparedItem,
    pub metric: Metric,
    pub unit: Quantity,
    pub old: f64,
    pub new: f64,
    /// Launches, transfers or samples.
    pub old_count: u64,
    pub new_count: u64,
    /// `new` over `old`, and its range of uncertainty.
    pub ratio: f64,
    pub ratio_low: f64,
    pub ratio_high: f64,
    /// How much more time or memory the same work takes: 0.1 is 10% more.
    pub worse_by: f64,
    pub verdict: ChangeVerdict,
    /// Whether either figure comes from sampled commands.
    pub estimated: bool,
    /// The old and the new durations, for drawing.
    #[serde(skip)]
    pub durations: [Distribution; 2],
}

/// A difference in what the two runs ran on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SetupChange {
    /// `device`, `driver` or `host`.
    pub what: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// The ways in which a snapshot is an incomplete record of its run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct MissingData {
    /// A program was still running, was killed, or failed with a status that the other run lacks.
    /// Totals are then not compared.
    pub cut_short: bool,
    /// It was cut short without an exit status.
    #[serde(skip)]
    pub was_stopped: bool,
    /// A program's exit status, if one was not 0.
    #[serde(skip)]
    pub failure: Option<i32>,
    /// There were signs that the sample missed long commands.
    #[serde(rename = "doubtful")]
    pub has_sampling_error: bool,
    pub dropped_records: u64,
    /// The statistics cover only a window of the run. Totals are then not compared.
    pub windowed: bool,
}

/// What only one of the runs has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UnpairedItem {
    #[serde(flatten)]
    pub item: ComparedItem,
    /// For kernels and transfers.
    pub total_ns: Option<Nanos>,
    pub count: Option<u64>,
    pub median_ns: Option<Nanos>,
    pub estimated: bool,
}

impl UnpairedItem {
    fn new((item, statistics): (ComparedItem, Vec<Statistic>)) -> Self {
        let total = statistics.iter().find(|it| it.metric == Metric::Total);
        let (total_ns, count) = total.map(|it| (it.value as Nanos, it.count)).unzip();
        let median = statistics.iter().find(|it| it.metric == Metric::Median);
        let median_ns = median.filter(|_| total.is_some()).map(|it| it.value as Nanos);
        Self { item, total_ns, count, median_ns, estimated: total.is_some_and(|it| it.estimated) }
    }
}

impl MissingData {
    fn of(snapshot: &Snapshot, other: &Snapshot) -> Self {
        // A killed child and one that calls `_exit` both end as `Vanished`, so compare the counts.
        let vanished = |it: &Snapshot| {
            it.processes.iter().filter(|process| process.ending == Some(Ending::Vanished)).count()
        };
        let is_stopped = |process: &Process| {
            // A file with only the core fields has no times and no endings.
            let is_running = process.is_running() && process.started_ns > 0;
            is_running || matches!(process.ending, Some(Ending::Killed { .. }))
        };
        let failures = |it: &Snapshot| {
            let traced = it.processes.iter().filter(|process| process.role == Role::Traced);
            BTreeSet::from_iter(traced.filter_map(|process| match process.ending? {
                Ending::Exited { status } => status.filter(|&status| status != 0),
                _ => None,
            }))
        };
        let mut traced = snapshot.processes.iter().filter(|process| process.role == Role::Traced);
        let was_stopped = traced.any(is_stopped) || vanished(snapshot) > vanished(other);
        Self {
            // Some programs always fail, as hashcat does when it has tried every password.
            cut_short: was_stopped || !failures(snapshot).is_subset(&failures(other)),
            was_stopped,
            failure: failures(snapshot).pop_first(),
            has_sampling_error: snapshot
                .processes
                .iter()
                .any(|process| process.sampling_warning().is_some()),
            dropped_records: snapshot.dropped_records,
            windowed: snapshot
                .processes
                .iter()
                .any(|it| it.role == Role::Traced && it.has_window()),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Comparison {
    pub old: MissingData,
    pub new: MissingData,
    pub setup: Vec<SetupChange>,
    /// Wall time, time per step, device, build and host time, and peak memory, where both have them.
    pub overall: Vec<Change>,
    /// Why the time per step is not among them, if either run has steps.
    pub steps_not_compared: Option<String>,
    pub findings_gained: Vec<FindingChange>,
    pub findings_lost: Vec<FindingChange>,
    /// The most time at stake first.
    pub changes: Vec<Change>,
    /// Benchmarks that failed in the new snapshot and not in the old.
    pub failed: Vec<ComparedItem>,
    pub appeared: Vec<UnpairedItem>,
    pub vanished: Vec<UnpairedItem>,
    /// One of each of those two lists, if a dominant kernel has given way to another.
    pub side_by_side: Option<SideBySide>,
    /// In both, but without a figure that can be trusted in at least one.
    pub not_compared: Vec<ComparedItem>,
}

/// `drift` replaces the built-in allowances for how much equal runs differ, as a fraction.
pub fn compare(old: &Snapshot, new: &Snapshot, drift: Option<f64>) -> Comparison {
    let pairing = devices::pair(old, new);
    let mut comparison = Comparison {
        old: MissingData::of(old, new),
        new: MissingData::of(new, old),
        ..Comparison::default()
    };
    let has_totals =
        [comparison.old, comparison.new].iter().all(|it| !it.cut_short && !it.windowed);
    let (snapshots, variants) = ([old, new], PairedVariants::of(old, new));
    let mut old = statistics::of(old, &variants, |name| pairing.new_name(name), drift);
    let mut new = statistics::of(new, &variants, str::to_owned, drift);
    comparison.setup = pairing.setup;
    let runs: [(&Snapshot, &Statistics); 2] = [(snapshots[0], &old), (snapshots[1], &new)];
    overall::compare(&mut comparison, runs, has_totals, drift);
    let kernel_times = [&old, &new].map(dominant::kernel_time);
    // Two programs' peaks are worth comparing whatever the programs are called.
    if let Some((old_program, new_program)) = old.only_program().zip(new.only_program()) {
        let peak = old.by_item.remove(&old_program).unwrap_or_default();
        old.by_item.insert(new_program, peak);
    }

    for (item, old_statistics) in old.by_item {
        let Some(new_statistics) = new.by_item.remove(&item) else {
            comparison.vanished.push(UnpairedItem::new((item, old_statistics)));
            continue;
        };
        if new.failed.contains(&item) && !old.failed.contains(&item) {
            comparison.failed.push(item);
            continue;
        }
        let comparable =
            old_statistics.iter().filter(|it| has_totals || it.metric != Metric::Total);
        let pairs = comparable.filter_map(|old| {
            Some((old, new_statistics.iter().find(|new| new.metric == old.metric)?))
        });
        let before = comparison.changes.len();
        comparison.changes.extend(pairs.filter_map(|(old, new)| change(&item, old, new)));
        if comparison.changes.len() == before {
            comparison.not_compared.push(item);
        }
    }
    comparison.appeared = new.by_item.into_iter().map(UnpairedItem::new).collect();
    for unpaired in [&mut comparison.appeared, &mut comparison.vanished] {
        unpaired.sort_by_key(|it| Reverse(it.total_ns));
    }
    let unpaired = [&comparison.vanished[..], &comparison.appeared];
    comparison.side_by_side = SideBySide::find(unpaired, kernel_times, has_totals);
    sort_by_time_at_stake(&mut comparison.changes);
    findings::compare(&mut comparison, snapshots);
    comparison
}

/// An item's figures stay together. Memory and benchmarks follow, in their own order.
fn sort_by_time_at_stake(changes: &mut Vec<Change>) {
    let mut items: Vec<_> = changes.chunk_by(|one, next| one.item == next.item).collect();
    items.sort_by_cached_key(|own| Reverse(own.iter().map(Change::time_at_stake).max()));
    *changes = items.concat();
}

impl Change {
    /// How much time the change of a kernel or a transfer adds or saves in the whole run.
    pub fn time_at_stake(&self) -> Option<Nanos> {
        let times = if self.metric == Metric::Median { self.new_count as f64 } else { 1.0 };
        matches!(self.item.kind, ItemKind::Kernel | ItemKind::Transfer)
            .then(|| ((self.new - self.old).abs() * times) as Nanos)
    }

    pub fn is_clear(&self) -> bool {
        self.verdict != ChangeVerdict::NoClearChange
    }
}

fn change(item: &ComparedItem, old: &Statistic, new: &Statistic) -> Option<Change> {
    let ratio = new.value / old.value;
    let margin = 1.0 + old.noise.hypot(new.noise) + old.drift.max(new.drift);
    let cost = if new.unit.is_rate() { 1.0 / ratio } else { ratio };
    if old.unit != new.unit
        || ![ratio * margin, cost].into_iter().all(f64::is_normal)
        || ratio < 0.0
    {
        return None;
    }
    let verdict = match cost {
        cost if cost > margin => ChangeVerdict::Worse,
        cost if cost < 1.0 / margin => ChangeVerdict::Better,
        _ => ChangeVerdict::NoClearChange,
    };
    Some(Change {
        item: item.clone(),
        metric: new.metric,
        unit: new.unit,
        old: old.value,
        new: new.value,
        old_count: old.count,
        new_count: new.count,
        ratio,
        ratio_low: ratio / margin,
        ratio_high: ratio * margin,
        // From the difference, so that exactly 5% more is not a rounding error above 5%.
        worse_by: if new.unit.is_rate() {
            (old.value - new.value) / new.value
        } else {
            (new.value - old.value) / old.value
        },
        verdict,
        estimated: old.estimated || new.estimated,
        durations: [old.durations.clone(), new.durations.clone()],
    })
}
