//! Reduces a snapshot to the statistics that are compared.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::uncertainty::{self, DEVICE_DRIFT, HOST_DRIFT};
use super::variants::PairedVariants;
use super::{ComparedItem, ItemKind, Metric, Quantity};
use crate::model::{
    BenchStatus, Benchmark, DeviceId, DeviceType, Distribution, Group, Nanos, Role, Snapshot,
    Stratum, Unit, add_known,
};

pub struct Statistic {
    pub metric: Metric,
    pub unit: Quantity,
    pub value: f64,
    pub noise: f64,
    pub drift: f64,
    pub count: u64,
    pub estimated: bool,
    pub durations: Distribution,
}

pub struct Statistics {
    pub by_item: BTreeMap<ComparedItem, Vec<Statistic>>,
    /// The benchmarks that failed.
    pub failed: BTreeSet<ComparedItem>,
}

/// The commands of one item, over all processes and all devices of one name.
#[derive(Default)]
struct CommandTotals {
    count: u64,
    timed: u64,
    total_ns: Option<Nanos>,
    /// Stands in for the histogram in a file that has only the core fields.
    stated_median_ns: Option<Nanos>,
    durations: Distribution,
    /// The noise of the total, from the sizes that have times, and how many commands those hold.
    noise_by_size_ns: f64,
    count_by_size: u64,
    drift: f64,
}

pub fn of(
    snapshot: &Snapshot,
    variants: &PairedVariants,
    rename_device: impl Fn(&str) -> String,
    drift: Option<f64>,
) -> Statistics {
    let item = |kind, name: &str, device: DeviceId, size_bytes| {
        let device = snapshot.device(device).map(|device| rename_device(&device.name));
        ComparedItem { kind, name: name.to_owned(), variant: None, device, size_bytes }
    };
    let drift_of = |device: DeviceId, involves_host: bool| {
        let is_host = snapshot.device(device).is_none_or(|device| device.kind == DeviceType::Cpu);
        drift.unwrap_or(if involves_host || is_host { HOST_DRIFT } else { DEVICE_DRIFT })
    };
    // A worker sizes its work to the device's speed, so only its results are comparable.
    let (workers, traced): (Vec<_>, Vec<_>) =
        snapshot.processes.iter().partition(|process| process.role == Role::Worker);
    let workers: HashSet<_> = workers.iter().map(|process| process.id).collect();

    let mut commands = BTreeMap::<ComparedItem, CommandTotals>::new();
    // What ran only outside a window has a row without commands.
    let has_window = traced.iter().any(|process| process.has_window());
    let is_listed = |process, count: u64| !workers.contains(&process) && (count > 0 || !has_window);
    for row in snapshot.kernels.iter().filter(|row| is_listed(row.process, row.launches)) {
        let kernel = item(ItemKind::Kernel, &row.name, row.device, None);
        let all =
            commands.entry(ComparedItem { variant: variants.variant(row), ..kernel }).or_default();
        all.add(row.launches, row.timed, row.total_ns, &row.phases.running);
        row.strata().for_each(|stratum| all.add_size(stratum));
        (all.stated_median_ns, all.drift) = (row.p50_ns, drift_of(row.device, false));
    }
    for row in snapshot.transfers.iter().filter(|row| is_listed(row.process, row.count)) {
        let all = commands
            .entry(item(ItemKind::Transfer, row.kind.name(), row.device, None))
            .or_default();
        all.add(row.count, row.timed, row.total_ns, &row.running);
        row.strata().for_each(|stratum| all.add_size(stratum));
        all.drift = drift_of(row.device, true);
    }
    let mut statistics: BTreeMap<_, _> =
        commands.into_iter().map(|(item, all)| (item, all.statistics())).collect();

    for process in
        traced.iter().filter(|process| process.buffers_created > 0 || process.peak_bytes > 0)
    {
        let item = ComparedItem {
            kind: ItemKind::Memory,
            name: process.name().to_owned(),
            variant: None,
            device: None,
            size_bytes: None,
        };
        let highest: &mut Vec<Statistic> = statistics.entry(item).or_default();
        if !process.memory_incomplete
            && !process.attached
            && highest.iter().all(|peak| peak.value < process.peak_bytes as f64)
        {
            *highest = vec![peak(process.peak_bytes, process.buffers_created)];
        }
    }
    // Of several cards of one model, the worst is compared.
    let mut worst = BTreeMap::<ComparedItem, &Benchmark>::new();
    for result in snapshot.measured().filter(|result| result.status != BenchStatus::Unsupported) {
        let item = item(ItemKind::Benchmark, &result.name, result.device, result.size_bytes);
        let worst = worst.entry(item).or_insert(result);
        if result.is_worse_than(worst) {
            *worst = result;
        }
    }
    let mut failed = BTreeSet::new();
    for (item, result) in worst {
        let is_on_device = matches!(result.group(), Some(Group::Compute | Group::Memory));
        let statistic = benchmark(result, drift_of(result.device, !is_on_device));
        failed.extend((result.status == BenchStatus::Failed).then(|| item.clone()));
        statistics.insert(item, statistic.into_iter().collect());
    }
    Statistics { by_item: statistics, failed }
}

impl Statistics {
    /// The item of the peak memory, if only one program has any.
    pub fn only_program(&self) -> Option<ComparedItem> {
        let mut programs = self.by_item.keys().filter(|item| item.kind == ItemKind::Memory);
        programs.next().filter(|_| programs.next().is_none()).cloned()
    }
}

impl CommandTotals {
    fn add(&mut self, count: u64, timed: u64, total_ns: Option<Nanos>, durations: &Distribution) {
        self.count = self.count.saturating_add(count);
        self.timed = self.timed.saturating_add(timed);
        self.total_ns = add_known(self.total_ns, total_ns);
        self.durations.merge(durations);
    }

    fn add_size(&mut self, stratum: Stratum) {
        if let Some(noise_ns) = uncertainty::of_stratum_ns(stratum).filter(|it| it.is_finite()) {
            self.noise_by_size_ns = self.noise_by_size_ns.hypot(noise_ns);
            self.count_by_size = self.count_by_size.saturating_add(stratum.count);
        }
    }

    /// Sizes with few commands each are assumed to be noisy, so the pooled figure may be the lower.
    fn noise_of_total(&self, samples: u64) -> Option<f64> {
        let pooled = uncertainty::of_total(&self.durations, samples)?;
        let total = self.total_ns.filter(|_| self.count_by_size == self.count);
        Some(total.map_or(pooled, |total| pooled.min(self.noise_by_size_ns / total as f64)))
    }

    /// The median shows a slower command. The total also shows more of them, or a longer tail.
    fn statistics(self) -> Vec<Statistic> {
        let samples = uncertainty::effective_samples(self.timed, self.count);
        let median = self.durations.median().or(self.stated_median_ns);
        let mean = self.total_ns.map(|total| total / self.count.max(1));
        let statistic = |metric, value: Option<Nanos>, each: Option<Nanos>, noise: Option<f64>| {
            Some(Statistic {
                metric,
                unit: Quantity::Measured(Unit::Nanoseconds),
                value: value? as f64,
                noise: noise.unwrap_or(uncertainty::without_histogram(self.timed)),
                drift: self.drift + uncertainty::of_each_command(each?),
                count: self.count,
                estimated: self.timed < self.count,
                durations: self.durations.clone(),
            })
        };
        let median = statistic(
            Metric::Median,
            median,
            median,
            uncertainty::of_median(&self.durations, samples),
        );
        let total = statistic(Metric::Total, self.total_ns, mean, self.noise_of_total(samples));
        median.into_iter().chain(total).collect()
    }
}

/// Requested bytes are exact.
pub fn peak(bytes: u64, buffers: u64) -> Statistic {
    Statistic {
        metric: Metric::Peak,
        unit: Quantity::Bytes,
        value: bytes as f64,
        noise: 0.0,
        drift: 0.0,
        count: buffers,
        estimated: false,
        durations: Distribution::default(),
    }
}

fn benchmark(result: &Benchmark, drift: f64) -> Option<Statistic> {
    let noise = uncertainty::of_median(&result.durations, result.samples);
    Some(Statistic {
        metric: Metric::Median,
        unit: Quantity::Measured(result.unit),
        value: result.reliable_median()?,
        noise: noise.unwrap_or(uncertainty::without_histogram(result.samples)),
        drift,
        count: result.samples,
        estimated: false,
        durations: result.durations.clone(),
    })
}
