//! `tiny-transfers` and `pageable-transfers`: data that is moved the slow way.

use super::phrases::about;
use super::{Rule, TracedProcess};
use crate::analysis::wall_time;
use crate::model::clock::MILLISECOND;
use crate::model::{CountAndBytes, Device, DeviceType, Finding, Nanos, Transfer, TransferKind};
use crate::units;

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
        let time_ns = traced.time.map(|time| {
            let all: f64 = traced.transfers.iter().map(|row| wall_time::weight(row)).sum();
            (time.transfers as f64 * (count_of_all as f64 / all).min(1.0)) as Nanos
        });
        let message = format!(
            "Buffers from {} were read or written {} at a time, {} times{}.",
            site.name(),
            units::bytes(bytes / count),
            units::grouped(count_of_all),
            time_ns.map(|time| format!(", which took {}", about(time))).unwrap_or_default()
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

pub fn pageable(traced: &TracedProcess) -> Option<Finding> {
    let mut pageable = CountAndBytes::default();
    traced.sites.iter().for_each(|site| pageable.add(site.stats.pageable));
    let crosses = |row: &&&Transfer| matches!(row.kind, TransferKind::Read | TransferKind::Write);
    let most = traced.transfers.iter().filter(crosses).max_by_key(|row| row.bytes)?;
    let device = traced.snapshot.device(most.device)?;
    if pageable.count < MIN_PAGEABLE_TRANSFERS || !has_its_own_memory(device) {
        return None;
    }

    let speed = most.bandwidth()?;
    let time = (pageable.bytes as f64 / speed) as Nanos;
    let name = format!("transfer.{}.pinned", most.kind.name());
    let pinned = traced.baseline(device.id, &name, pageable.bytes / pageable.count);
    let is_slow =
        pinned.map_or(speed < MAX_PAGEABLE_BANDWIDTH, |pinned| pinned > speed * MIN_PINNED_SPEEDUP);
    let share = time as f64 / traced.time?.working() as f64;
    if !is_slow || time < MIN_PAGEABLE_TIME || share < MIN_PAGEABLE_SHARE {
        return None;
    }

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
    Some(Finding { time_ns: Some(saved), ..finding })
}

fn has_its_own_memory(device: &Device) -> bool {
    let unified = device.properties.iter().find(|it| it.query == "CL_DEVICE_HOST_UNIFIED_MEMORY");
    device.kind != DeviceType::Cpu && unified.is_some_and(|it| it.number == Some(0))
}
