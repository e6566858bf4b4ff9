//! The figures of a whole run, which say whether it is faster.

use super::statistics::{self, Statistic, Statistics};
use super::uncertainty::{self, DEVICE_DRIFT, HOST_DRIFT, RUN_DRIFT_NS, START_UP_DRIFT};
use super::{Change, ComparedItem, Comparison, ItemKind, Metric, Quantity, change};
use crate::analysis::wall_time;
use crate::model::{DeviceType, Distribution, Loop, Process, Role, Snapshot, Unit};

pub const WALL: &str = "wall time";
pub const STEP: &str = "time per step";
pub const DEVICE: &str = "device time";
pub const BUILD: &str = "build time";
pub const HOST: &str = "host time";
pub const MEMORY: &str = "peak memory";

/// Steps correspond if their number, or the launches of a marker in each, agree this closely.
const STEP_TOLERANCE: f64 = 0.1;

impl Comparison {
    pub(super) fn figure(&self, name: &str) -> Option<&Change> {
        self.overall.iter().find(|change| change.item.name == name)
    }
}

pub fn compare(
    comparison: &mut Comparison,
    runs: [(&Snapshot, &Statistics); 2],
    has_totals: bool,
    drift: Option<f64>,
) {
    let (snapshots, statistics) = (runs.map(|(it, _)| it), runs.map(|(_, it)| it));
    let times = snapshots.map(|snapshot| RunTimes::of(snapshot).filter(|_| has_totals));
    let host_drift = drift.unwrap_or(HOST_DRIFT);
    // The lesser of the two, so that a regression does not widen its own range.
    let total = |value: fn(&RunTimes) -> Option<f64>, one_time: fn(&RunTimes) -> f64| {
        let [old, new] = [times[0].as_ref()?, times[1].as_ref()?];
        let allowance = RUN_DRIFT_NS + START_UP_DRIFT * one_time(old).min(one_time(new));
        let values = [value(old)?, value(new)?];
        let drift = host_drift + allowance / values[0].min(values[1]).max(1.0);
        Some(values.map(|value| Statistic { drift, ..duration(Metric::Total, value) }))
    };
    let loops = snapshots.map(main_loop);
    comparison.steps_not_compared = mismatch(loops, has_totals);
    let steps = both([0, 1].map(|side| Some(step(snapshots[side], loops[side]?, drift))));
    let figures = [
        (WALL, total(|it| Some(it.wall), |it| it.builds + it.outside)),
        (STEP, steps.filter(|_| comparison.steps_not_compared.is_none())),
        (DEVICE, both(statistics.map(device)).filter(|_| has_totals)),
        (BUILD, total(|it| Some(it.builds), |it| it.builds)),
        (HOST, total(|it| it.host, |it| it.outside)),
        (MEMORY, both(statistics.map(memory))),
    ];
    comparison.overall.extend(figures.into_iter().filter_map(|(name, figures)| {
        let (kind, name, [old, new]) = (ItemKind::Run, name.to_owned(), figures?);
        let item = ComparedItem { kind, name, variant: None, device: None, size_bytes: None };
        change_from_any(&item, old, new)
    }));
}

/// A time of zero has no ratio, so it is judged as one of 1 ns.
fn change_from_any(item: &ComparedItem, old: Statistic, new: Statistic) -> Option<Change> {
    let values = [old.value, new.value];
    if !values.contains(&0.0) || old.metric != Metric::Total {
        return change(item, &old, &new);
    }
    let [judged_old, judged_new] =
        [old, new].map(|it| Statistic { value: it.value.max(1.0), ..it });
    let ([old, new], judged) = (values, change(item, &judged_old, &judged_new)?);
    let (ratio, worse_by) = if old == new { (1.0, 0.0) } else { (new / old, new / old - 1.0) };
    Some(Change { old, new, ratio, ratio_low: ratio, ratio_high: ratio, worse_by, ..judged })
}

fn both<T>([old, new]: [Option<T>; 2]) -> Option<[T; 2]> {
    Some([old?, new?])
}

fn duration(metric: Metric, value: f64) -> Statistic {
    let (unit, durations) = (Quantity::Measured(Unit::Nanoseconds), Distribution::default());
    Statistic { metric, unit, value, noise: 0.0, drift: 0.0, count: 1, estimated: false, durations }
}

fn traced(snapshot: &Snapshot) -> impl Iterator<Item = &Process> + Clone {
    // A file with only the core fields has no times.
    snapshot.processes.iter().filter(|it| it.role == Role::Traced && it.started_ns > 0)
}

/// All but `wall` are summed over processes.
struct RunTimes {
    wall: f64,
    builds: f64,
    host: Option<f64>,
    /// The host's time before the first launch and after the last command.
    outside: f64,
}

impl RunTimes {
    fn of(snapshot: &Snapshot) -> Option<Self> {
        let start = traced(snapshot).map(|it| it.started_ns).min()?;
        let end = traced(snapshot).filter_map(|it| it.ended_ns).max()?;
        let wall = end.checked_sub(start)? as f64;
        let mut times = Self { wall, builds: 0.0, host: None, outside: 0.0 };
        for process in traced(snapshot) {
            let overheads = process.evidence.overheads;
            times.builds += process.build_time().total_ns() as f64;
            let split = wall_time::of(snapshot, process);
            times.outside += split.map_or(overheads.lead_in_ns, |it| it.host_outside) as f64;
            split.inspect(|it| *times.host.get_or_insert(0.0) += it.host as f64);
        }
        Some(times)
    }
}

fn main_loop(snapshot: &Snapshot) -> Option<&Loop> {
    traced(snapshot).filter_map(Process::main_loop).max_by_key(|it| it.total_ns)
}

/// Why the two runs' steps cannot be compared, if either has any.
fn mismatch(loops: [Option<&Loop>; 2], has_totals: bool) -> Option<String> {
    let [old, new] = match loops {
        [None, None] => return None,
        [None, _] => return Some("Only the new run has steps, so they are not compared.".into()),
        [_, None] => return Some("Only the old run has steps, so they are not compared.".into()),
        [Some(old), Some(new)] => [old, new],
    };
    let agree = |one: f64, other: f64| (one - other).abs() <= STEP_TOLERANCE * one.max(other);
    let is_shared =
        |it: &Loop| agree(old.launches_per_step(&it.marker), new.launches_per_step(&it.marker));
    let are_as_many = has_totals && agree(old.steps as f64, new.steps as f64);
    (!is_shared(old) && !is_shared(new) && !are_as_many).then(|| {
        format!(
            "The steps are marked by {} and by {}, and do not correspond. Record both with --step.",
            old.marker_text(),
            new.marker_text()
        )
    })
}

/// Neighbouring steps are not independent samples, so the noise is that of the groups.
fn step(snapshot: &Snapshot, found: &Loop, drift: Option<f64>) -> Statistic {
    let kernels = snapshot.kernels.iter().filter(|kernel| *kernel.name == *found.marker);
    let mut devices = kernels.filter_map(|kernel| snapshot.device(kernel.device));
    let is_on_gpu = devices.next().is_some_and(|device| device.kind != DeviceType::Cpu);
    let is_device_bound = is_on_gpu && found.usual().device_ns >= found.usual().total_ns / 2;
    let usual_drift = if is_device_bound { DEVICE_DRIFT } else { HOST_DRIFT };
    let noise = uncertainty::of_interquartile_mean(&found.group_means());
    Statistic {
        noise: noise.unwrap_or(uncertainty::without_histogram(found.steps)),
        drift: drift.unwrap_or(usual_drift) + uncertainty::of_each_command(found.step_ns),
        count: found.steps,
        estimated: found.estimated,
        durations: found.durations.clone(),
        ..duration(Metric::Median, found.step_ns as f64)
    }
}

/// The rows' noise is independent, and their drift is not.
fn device(statistics: &Statistics) -> Option<Statistic> {
    let totals = || statistics.by_item.values().flatten().filter(|it| it.metric == Metric::Total);
    let value = totals().map(|it| it.value).reduce(|sum, value| sum + value)?;
    let known = || totals().filter(|it| it.value > 0.0);
    Some(Statistic {
        noise: known().map(|it| it.noise * it.value).fold(0.0, f64::hypot) / value,
        drift: known().map(|it| it.drift * it.value).sum::<f64>() / value,
        count: totals().map(|it| it.count).fold(0, u64::saturating_add),
        estimated: totals().any(|it| it.estimated),
        ..duration(Metric::Total, value)
    })
}

/// The highest of any process.
fn memory(statistics: &Statistics) -> Option<Statistic> {
    let peaks = statistics.by_item.values().flatten().filter(|it| it.metric == Metric::Peak);
    let highest = peaks.max_by(|one, other| one.value.total_cmp(&other.value))?;
    Some(statistics::peak(highest.value as u64, highest.count))
}
