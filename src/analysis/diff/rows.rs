//! Compares each kernel, kind of transfer, program and benchmark.

use std::cmp::Reverse;

use super::change::Change;
use super::comparison::Comparison;
use super::dominant::SideBySide;
use super::item::{ComparedItem, ItemKind, Metric};
use super::side::Side;
use super::unpaired::UnpairedItem;

pub fn compare(comparison: &mut Comparison, sides: &[Side; 2]) {
    let [old, new] = sides;
    let (old_items, new_items) = (old.items(), new.items());
    let counts_only = comparison.method.counts_only;
    let paired = old_items.intersection(&new_items).copied();
    let paired =
        Vec::from_iter(paired.filter(|item| !counts_only || item.kind != ItemKind::Benchmark));
    let device_time = old.device_time() + new.device_time();
    for &item in &paired {
        if new.has_failed(item) && !old.has_failed(item) {
            comparison.failed.push(item.clone());
            continue;
        }
        // A row that takes more of the time gets more of the chance of a false alarm.
        let share = match item.is_command() && !counts_only {
            true => (old.time(item) + new.time(item)) / device_time,
            false => 1.0 / paired.len() as f64,
        };
        let changes = changes_of(item, comparison, sides, share);
        comparison.not_compared.extend(changes.is_empty().then(|| item.clone()));
        comparison.changes.extend(changes);
    }
    sort_by_time_at_stake(&mut comparison.changes);
    comparison.appeared = UnpairedItem::only_in(new, old);
    comparison.vanished = UnpairedItem::only_in(old, new);
    if !counts_only {
        let unpaired = [&comparison.vanished[..], &comparison.appeared];
        let kernel_times = sides.each_ref().map(|side| side.time_of(&[ItemKind::Kernel]));
        comparison.side_by_side = SideBySide::find(unpaired, kernel_times, comparison.has_totals());
    }
}

fn changes_of(
    item: &ComparedItem,
    comparison: &Comparison,
    sides: &[Side; 2],
    share: f64,
) -> Vec<Change> {
    let metrics: &[Metric] = match (comparison.method.counts_only, comparison.has_totals()) {
        (true, true) => &[Metric::Count, Metric::WorkItems, Metric::Bytes, Metric::Peak],
        (true, false) => &[Metric::Peak],
        (false, true) => &[Metric::Median, Metric::Total, Metric::Peak],
        (false, false) => &[Metric::Median, Metric::Peak],
    };
    let change = |&metric: &Metric| {
        let [old, new] = sides.each_ref().map(|side| side.figure(item, metric));
        let change = Change::of(item, [&old, &new], comparison.method.for_row(share))?;
        let negligible =
            change.time_at_stake().is_some_and(|ns| !comparison.is_real_share(ns as f64));
        Some(Change { negligible, ..change })
    };
    metrics.iter().filter_map(change).collect()
}

/// An item's figures stay together. Memory and benchmarks follow, in their own order.
fn sort_by_time_at_stake(changes: &mut Vec<Change>) {
    let mut items: Vec<_> = changes.chunk_by(|one, next| one.item == next.item).collect();
    items.sort_by_cached_key(|own| Reverse(own.iter().map(Change::time_at_stake).max()));
    *changes = items.concat();
}
