//! A comparison as text, for both the command line and the screen.

use super::{
    Change, ChangeVerdict, ComparedItem, Comparison, ItemKind, Metric, MissingData, Quantity,
    UnpairedItem, overall,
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
    fn command_words(&self) -> (&'static str, &'static str) {
        if self.kind == ItemKind::Kernel {
            ("launch", "launches")
        } else {
            ("transfer", "transfers")
        }
    }

    /// `kernel forces`, `transfer.copy 4 MiB on NVIDIA H100`.
    pub fn label(&self, with_device: bool) -> String {
        let kind = match self.kind {
            ItemKind::Kernel => "kernel ",
            ItemKind::Transfer => "transfer ",
            ItemKind::Memory => "memory of ",
            ItemKind::Benchmark | ItemKind::Run => "",
        };
        let size = self.size_bytes.map(|size| format!(" {}", units::bytes(size)));
        let device = self.device.as_ref().filter(|_| with_device).map(|name| format!(" on {name}"));
        let name = self.variant.unwrap_or_default().label(&self.name);
        format!("{kind}{name}{}{}", size.unwrap_or_default(), device.unwrap_or_default())
    }
}

impl UnpairedItem {
    /// `12.0 ms in 200 launches`.
    pub fn cost_text(&self) -> Option<String> {
        let (one, many) = self.item.command_words();
        let time = units::estimate(units::duration(self.total_ns?), self.estimated);
        Some(format!("{time} in {}", units::plural(self.count?, one, many)))
    }
}

impl Change {
    /// The old or the new value in human units.
    pub fn text(&self, value: f64) -> String {
        let text = match self.unit {
            Quantity::Bytes => units::bytes(value as u64),
            Quantity::Measured(Unit::Nanoseconds) if value == 0.0 => units::duration(0),
            Quantity::Measured(unit) => unit.text(value),
        };
        units::estimate(text, self.estimated)
    }

    fn has_zero(&self) -> bool {
        self.old == 0.0 || self.new == 0.0
    }

    pub fn ratio_text(&self) -> String {
        let ratio = Some(self.ratio).filter(|_| !self.has_zero());
        units::or_unknown(ratio, |ratio| format!("{}×", units::number(ratio)))
    }

    pub fn range_text(&self) -> String {
        match self.ratio_low < self.ratio_high {
            _ if self.has_zero() => units::UNKNOWN.to_owned(),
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
            _ if self.item.kind == ItemKind::Run => ("more", "less"),
            Quantity::Measured(Unit::Nanoseconds) => ("slower", "less time"),
            Quantity::Measured(_) => ("slower", "faster"),
        };
        match self.verdict {
            ChangeVerdict::Worse if self.has_zero() => format!("{} {worse}", self.text(self.new)),
            ChangeVerdict::Worse => format!("{} {worse}", units::percent(self.worse_by)),
            ChangeVerdict::Better => {
                format!("{} {better}", units::percent((self.ratio - 1.0).abs()))
            }
            ChangeVerdict::NoClearChange => "no clear change".to_owned(),
        }
    }

    /// `100 → 200 launches`, where a change of count may explain a change of total.
    pub fn count_change(&self) -> Option<String> {
        let (_, things) = self.item.command_words();
        let [old, new] = [self.old_count, self.new_count].map(units::grouped);
        (self.metric == Metric::Total && self.item.kind != ItemKind::Run && old != new)
            .then(|| format!("{old} → {new} {things}"))
    }
}

impl Comparison {
    /// Whether labels need their device to tell them apart.
    pub fn spans_devices(&self) -> bool {
        let unpaired = self.appeared.iter().chain(&self.vanished).map(|it| &it.item);
        let listed = self.failed.iter().chain(&self.not_compared).chain(unpaired);
        let items = self.changes.iter().map(|change| &change.item).chain(listed);
        let mut devices = items.filter_map(|item| item.device.as_ref());
        devices.next().is_some_and(|first| devices.any(|other| other != first))
    }

    /// A sentence for each thing that the two snapshots lack.
    pub fn caveats(&self) -> Vec<String> {
        let of = |(side, missing): (&str, MissingData)| {
            let cut_short = missing.cut_short.then(|| {
                format!(
                    "The {side} run was unfinished, killed or failed, so totals are not compared."
                )
            });
            let lost = (missing.dropped_records > 0).then(|| {
                let records = units::plural(missing.dropped_records, "record", "records");
                format!("The {side} run lost {records}, so its times rest on fewer commands.")
            });
            let doubt = (missing.has_sampling_error).then(|| {
                format!("The {side} run's sampled times are in doubt. Record it with --exact.")
            });
            let window = missing.windowed.then(|| {
                format!("The {side} run's figures cover only a window, so totals are not compared.")
            });
            cut_short.into_iter().chain(window).chain(doubt).chain(lost)
        };
        let sides = [("old", self.old), ("new", self.new)].into_iter().flat_map(of);
        let renamed = self.side_by_side.as_ref().map(|_| {
            "The main kernel is another one, so these figures hold only if both runs did the same \
             work. Runs that stop after a set time do not."
                .to_owned()
        });
        let shared = self.new.failure.filter(|_| !self.old.cut_short && !self.new.cut_short);
        let failed = shared.map(|status| {
            format!("Both runs ended with status {status}, so their totals are comparable only if they got equally far.")
        });
        sides.chain(failed).chain(self.steps_not_compared.clone()).chain(renamed).collect()
    }

    /// The answer to "is it faster?", if both runs have a wall time or a time per step.
    pub fn headline(&self) -> Option<String> {
        let speeds: Vec<_> =
            [overall::WALL, overall::STEP].into_iter().filter_map(|it| self.figure(it)).collect();
        let has = |verdict| speeds.iter().any(|it| it.verdict == verdict);
        let answer = match (has(ChangeVerdict::Worse), has(ChangeVerdict::Better)) {
            (true, true) => "The result is mixed".to_owned(),
            (true, false) => "The new run is slower".to_owned(),
            (false, true) => "The new run is faster".to_owned(),
            (false, false) => {
                let names = speeds.iter().map(|it| it.item.name.clone());
                format!("No clear change in {}", names.reduce(|a, b| format!("{a} or {b}"))?)
            }
        };
        let clear = self.overall.iter().filter(|it| it.is_clear());
        let reasons: Vec<_> =
            clear.map(|it| format!("{} {}", it.verdict_text(), it.item.name)).collect();
        Some(match (reasons.is_empty(), speeds.iter().any(|it| it.is_clear())) {
            (true, _) => format!("{answer}."),
            (false, true) => format!("{answer}: {}.", reasons.join(", ")),
            (false, false) => format!("{answer}, but {}.", reasons.join(", ")),
        })
    }

    /// The rows below the whole run's. A single program's peak memory is among those already.
    pub fn rows(&self) -> impl Iterator<Item = &Change> {
        let is_memory = |it: &&Change| it.item.kind == ItemKind::Memory;
        let is_listed = self.figure(overall::MEMORY).is_some()
            && self.changes.iter().filter(is_memory).count() == 1;
        self.changes.iter().filter(move |it| !(is_listed && is_memory(it)))
    }

    pub fn conclusion(&self) -> String {
        let all = || self.overall.iter().chain(self.rows());
        let count = |verdict| all().filter(|change| change.verdict == verdict).count();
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
