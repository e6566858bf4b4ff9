//! The histograms as an HdrHistogram interval log, in nanoseconds.

use std::io::Write;
use std::time::{Duration, SystemTime};

use hdrhistogram::Histogram;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use crate::model::{DeviceId, Distribution, SIGNIFICANT_DIGITS, Snapshot};

/// Log readers expect each line's maximum in milliseconds.
const MAXIMUM_DIVISOR: f64 = 1e6;
/// The format's counts are signed, and readers sum some thousands of them.
const MAX_COUNT: u64 = 1 << 48;

pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> anyhow::Result<()> {
    let started = snapshot.processes.iter().map(|process| process.started_ns).min();
    let length = Duration::from_nanos(snapshot.now_ns.saturating_sub(started.unwrap_or(u64::MAX)));
    let end = snapshot.wall_clock().and_then(|end| u64::try_from(end.as_millisecond()).ok());
    let start =
        SystemTime::UNIX_EPOCH + Duration::from_millis(end.unwrap_or(0)).saturating_sub(length);

    // The crate's errors hide a broken pipe, so it writes to memory.
    let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    let mut writer = IntervalLogWriterBuilder::new()
        .add_comment("cltop: durations in nanoseconds; sampled commands count by their weights")
        .with_start_time(start)
        .with_base_time(start)
        .with_max_value_divisor(MAXIMUM_DIVISOR)
        .begin_log_with(&mut log, &mut serializer)?;
    for (tag, durations) in tagged(snapshot).filter(|(_, durations)| durations.weight() > 0) {
        let mut histogram = Histogram::<u64>::new(SIGNIFICANT_DIGITS)?;
        for &(midpoint, weight) in durations.buckets() {
            histogram.record_n(midpoint, weight.min(MAX_COUNT))?;
        }
        writer.write_histogram(&histogram, Duration::ZERO, length, Tag::new(&tag))?;
    }
    Ok(out.write_all(&log)?)
}

fn tagged(snapshot: &Snapshot) -> impl Iterator<Item = (String, &Distribution)> {
    let kernels = snapshot.kernels.iter().map(|row| {
        let variant = (!row.variant.is_first()).then(|| format!(".{}", row.variant.0));
        let name = row.name.clone() + &variant.unwrap_or_default();
        (tag("kernel", row.device, &name, row.pid.map(u64::from)), &row.phases.running)
    });
    let transfers = snapshot.transfers.iter().map(|row| {
        (tag("transfer", row.device, row.kind.name(), row.pid.map(u64::from)), &row.running)
    });
    let benchmarks = snapshot
        .measured()
        .map(|row| (tag("benchmark", row.device, &row.name, row.size_bytes), &row.durations));
    let latencies = snapshot
        .workers
        .iter()
        .map(|row| (tag("latency", row.device, "round_trip", None), &row.round_trips));
    kernels.chain(transfers).chain(benchmarks).chain(latencies)
}

/// `kernel/1:0/forces/4211`. A tag ends at a comma or a space, so names keep only plain characters.
fn tag(kind: &str, device: DeviceId, name: &str, pid_or_size: Option<u64>) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    let suffix = pid_or_size.map(|number| format!("/{number}")).unwrap_or_default();
    format!("{kind}/{device}/{name}{suffix}")
}
