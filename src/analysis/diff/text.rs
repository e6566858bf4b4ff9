//! A comparison as text, for both the command line and the screen.

use super::{
    Change, ChangeVerdict, ComparedItem, Comparison, ItemKind, Metric, MissingData, Quantity,
};
use crate::model::Unit;
use crate::units;

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Total => "total",
            Self::Peak => "peak",
        }
    }
}

impl ComparedItem {
    /// `kernel forces`, `transfer.copy 4 MiB on NVIDIA H100`.
    pub fn label(&self, with_device: bool) -> String {
        let kind = match self.kind {
            ItemKind::Kernel => "kernel ",
            ItemKind::Transfer => "transfer ",
            ItemKind::Memory => "memory of ",
            ItemKind::Benchmark => "",
        };
        let size = self.size_bytes.map(|size| format!(" {}", units::bytes(size)));
        let device = self.device.as_ref().filter(|_| with_device).map(|name| format!(" on {name}"));
        let name = self.variant.unwrap_or_default().label(&self.name);
        format!("{kind}{name}{}{}", size.unwrap_or_default(), device.unwrap_or_default())
    }
}

impl Change {
    /// The old or the new value in human units.
    pub fn text(&self, value: f64) -> String {
        let text = match self.unit {
            Quantity::Bytes => units::bytes(value as u64),
            Quantity::Measured(unit) => unit.text(value),
        };
        units::estimate(text, self.estimated)
    }

    pub fn range_text(&self) -> String {
        match self.ratio_low < self.ratio_high {
            true => {
                format!("{} to {}", units::number(self.ratio_low), units::number(self.ratio_high))
            }
            false => "exact".to_owned(),
        }
    }

    /// `10% slower`, `25% less`, `no clear change`.
    pub fn verdict_text(&self) -> String {
        let (worse, better) = match self.unit {
            Quantity::Bytes => ("more", "less"),
            Quantity::Measured(Unit::Nanoseconds) => ("slower", "less time"),
            Quantity::Measured(_) => ("slower", "faster"),
        };
        match self.verdict {
            ChangeVerdict::Worse => format!("{} {worse}", units::percent(self.worse_by)),
            ChangeVerdict::Better => {
                format!("{} {better}", units::percent((self.ratio - 1.0).abs()))
            }
            ChangeVerdict::NoClearChange => "no clear change".to_owned(),
        }
    }

    /// `100 → 200 launches`, where a change of count may explain a change of total.
    pub fn count_change(&self) -> Option<String> {
        let things = if self.item.kind == ItemKind::Kernel { "launches" } else { "transfers" };
        let [old, new] = [self.old_count, self.new_count].map(units::grouped);
        (self.metric == Metric::Total && old != new).then(|| format!("{old} → {new} {things}"))
    }
}

impl Comparison {
    /// Whether labels need their device to tell them apart.
    pub fn spans_devices(&self) -> bool {
        let listed = [&self.failed, &self.appeared, &self.vanished, &self.not_compared]
            .into_iter()
            .flatten();
        let items = self.changes.iter().map(|change| &change.item).chain(listed);
        let mut devices = items.filter_map(|item| item.device.as_ref());
        devices.next().is_some_and(|first| devices.any(|other| other != first))
    }

    /// A sentence for each thing that the two snapshots lack.
    pub fn caveats(&self) -> Vec<String> {
        let of = |(side, missing): (&str, MissingData)| {
            let cut_short = missing.cut_short.then(|| {
                format!("The {side} run was unfinished or killed, so totals are not compared.")
            });
            let lost = (missing.dropped_records > 0).then(|| {
                let records = units::plural(missing.dropped_records, "record", "records");
                format!("The {side} run lost {records}, so its times rest on fewer commands.")
            });
            let doubt = (missing.has_sampling_error).then(|| {
                format!("The {side} run's sampled times are in doubt. Record it with --exact.")
            });
            cut_short.into_iter().chain(doubt).chain(lost)
        };
        [("old", self.old), ("new", self.new)].into_iter().flat_map(of).collect()
    }

    pub fn conclusion(&self) -> String {
        let count =
            |verdict| self.changes.iter().filter(|change| change.verdict == verdict).count();
        let [worse, better, same] =
            [ChangeVerdict::Worse, ChangeVerdict::Better, ChangeVerdict::NoClearChange].map(count);
        match [worse + self.failed.len(), better, same] {
            [0, 0, 0] => "The two snapshots have no figure in common.".to_owned(),
            [0, 0, same] => {
                format!("No clear change in {}.", units::plural(same as u64, "figure", "figures"))
            }
            [worse, better, same] => {
                format!("{worse} worse, {better} better, {same} with no clear change.")
            }
        }
    }
}
