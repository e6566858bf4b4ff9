//! `tiny-transfers` and `pageable-transfers`: data that is moved the slow way.

use super::margin::Margin;
use super::phrases::{about, calls_and_device};
use super::{Rule, TracedProcess};
use crate::analysis::{agreement, wall_time};
use crate::model::clock::MILLISECOND;
use crate::model::{CountAndBytes, Device, DeviceType, Finding, Nanos, Transfer, TransferKind};
use crate::units;

const SMALL_BYTES: u64 = 256;
const MIN_SMALL_TRANSFERS: u64 = 500;
/// A few arguments or results for each launch are normal, unlike a loop over an array.
const MIN_SMALL_TRANSFERS_PER_RUN: u64 = 3;

/// Pinning memory costs about as much as a few transfers from it save.
const MIN_PAGEABLE_TRANSFERS: u64 = 8;
const MIN_PAGEABLE_TIME: Nanos = 50 * MILLISECOND;
const MIN_PAGEABLE_SHARE: f64 = 0.1;
const MIN_PINNED_SPEEDUP: f64 = 1.5;
/// In GB/s. Memory that moves faster than this was pinned by other means.
const MAX_PAGEABLE_BANDWIDTH: f64 = 30.0;

pub fn tiny(traced: &TracedProcess) -> impl Iterator<Item = Finding> {
    traced.sites.iter().filter_map(|site| {
        let CountAndBytes { count, bytes } = site.stats.small_transfers;
        if count < MIN_SMALL_TRANSFERS
            || count / MIN_SMALL_TRANSFERS_PER_RUN < site.stats.small_transfer_runs
        {
            return None;
        }
        let count_of_all = count.saturating_add(site.stats.small_transfer_runs);
        let device_ns = (mean_small_transfer(traced) * count_of_all as f64) as Nanos;
        let time_ns = traced.time.map(|time| {
            let all: f64 = traced.transfers.iter().map(|row| wall_time::weight(row)).sum();
            let overhead = time.transfer_overhead as f64 * (count_of_all as f64 / all).min(1.0);
            device_ns.saturating_add(overhead as Nanos).min(time.transfers)
        });
        let has_overhead = |&time: &Nanos| time > device_ns && agreement::differ(time, device_ns);
        let message = format!(
            "Buffers from {} were read or written {} at a time, {} times{}.{}",
            site.name(),
            units::bytes(bytes / count),
            units::grouped(count_of_all),
            time_ns.map(|time| format!(", which took {}", about(time))).unwrap_or_default(),
            time_ns.filter(has_overhead).map(|_| calls_and_device(device_ns)).unwrap_or_default()
        );
        let advice =
            "Gather the elements in host memory and move them in one call, or map the buffer.";
        let finding = traced.finding_at(
            site,
            |it| it.small_transfers.count,
            Rule::TinyTransfers,
            message,
            advice,
        );
        Some(Finding { time_ns, ..finding })
    })
}

/// The mean time on the device of the reads and writes that may be small ones.
fn mean_small_transfer(traced: &TracedProcess) -> f64 {
    let sizes = traced.transfers.iter().filter(crosses).flat_map(|row| &row.sizes);
    let small = sizes.filter(|size| size.from_bytes.is_some_and(|bytes| bytes <= SMALL_BYTES));
    let timed = small.filter_map(|size| Some((size.running.mean()?, size.count as f64)));
    let (total, count) =
        timed.fold((0.0, 0.0), |sum, (mean, count)| (sum.0 + mean * count, sum.1 + count));
    total / f64::max(count, 1.0)
}

fn crosses(row: &&&Transfer) -> bool {
    matches!(row.kind, TransferKind::Read | TransferKind::Write)
}

pub fn pageable(traced: &TracedProcess) -> Option<Finding> {
    let mut pageable = CountAndBytes::default();
    traced.sites.iter().for_each(|site| pageable.add(site.stats.pageable));
    let most = traced.transfers.iter().filter(crosses).max_by_key(|row| row.bytes)?;
    let device = traced.snapshot.device(most.device)?;
    if pageable.count < MIN_PAGEABLE_TRANSFERS || !has_its_own_memory(device) {
        return None;
    }

    let speed = most.bandwidth()?;
    let time = (pageable.bytes as f64 / speed) as Nanos;
    let name = format!("transfer.{}.pinned", most.kind.name());
    let pinned = traced.baseline(device.id, &name, pageable.bytes / pageable.count);
    let least =
        MIN_PAGEABLE_TIME.max((traced.time?.working() as f64 * MIN_PAGEABLE_SHARE) as Nanos);
    let fastest = pinned.map_or(MAX_PAGEABLE_BANDWIDTH, |pinned| pinned / MIN_PINNED_SPEEDUP);
    let margin = Margin::of(time, least.max((pageable.bytes as f64 / fastest) as Nanos));

    let site = traced.sites.iter().max_by_key(|site| site.stats.pageable.bytes)?;
    let rate = |speed: f64| units::bandwidth(speed * 1e9);
    let measured = pinned.map(|pinned| {
        format!(" At that size, pinned memory reaches {} on this device.", rate(pinned))
    });
    let message = format!(
        "{} large transfers moved {} to or from pageable host memory at ~{}, most of it for buffers from {}.{}",
        units::grouped(pageable.count),
        units::bytes(pageable.bytes),
        rate(speed),
        site.name(),
        measured.unwrap_or_default()
    );
    let advice = "Map a buffer made with CL_MEM_ALLOC_HOST_PTR once, and read and write through that pointer.";
    let finding =
        traced.finding_at(site, |it| it.pageable.bytes, Rule::PageableTransfers, message, advice);
    let saved = pinned.map_or(time, |pinned| (time as f64 * (1.0 - speed / pinned)) as Nanos);
    margin.judge(Finding { time_ns: Some(saved), ..finding })
}

fn has_its_own_memory(device: &Device) -> bool {
    device.kind != DeviceType::Cpu && device.number("CL_DEVICE_HOST_UNIFIED_MEMORY") == Some(0)
}
