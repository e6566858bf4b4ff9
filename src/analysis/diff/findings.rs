//! The findings that a run has gained or lost.

use serde::Serialize;

use super::Comparison;
use crate::analysis::findings::Rule;
use crate::model::{Finding, Snapshot};

/// These follow shares of time. They come and go between equal runs, and with a faster kernel.
const TIMING_RULES: [Rule; 5] = [
    Rule::LaunchBound,
    Rule::TransferBound,
    Rule::HostBound,
    Rule::PageableTransfers,
    Rule::BadTimestamps,
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FindingChange {
    pub rule: String,
    pub place: Option<String>,
    pub message: String,
    /// Whether `--fail-above` trips on it.
    pub gated: bool,
}

pub fn compare(comparison: &mut Comparison, [old, new]: [&Snapshot; 2]) {
    // Another release has other rules, and a partial run had less chance to break them.
    let is_fair = old.cltop_version == new.cltop_version
        && !(comparison.old.cut_short
            || comparison.old.windowed
            || comparison.old.dropped_records > 0);
    // These runs fail the gate as ones that it cannot judge, which has a status of its own.
    let is_fair = is_fair && !comparison.changes.is_empty() && !comparison.new.cut_short;
    let change = |finding: &Finding, may_trip: bool| FindingChange {
        rule: finding.rule.clone(),
        place: finding.place.clone(),
        message: finding.message.clone(),
        gated: may_trip && TIMING_RULES.iter().all(|rule| rule.name() != finding.rule),
    };
    comparison.findings_gained = only_in(new, old).map(|it| change(it, is_fair)).collect();
    comparison.findings_lost = only_in(old, new).map(|it| change(it, false)).collect();
}

/// Findings pair by rule and place. Edits move lines, so those left pair by rule alone.
fn only_in<'a>(run: &'a Snapshot, other: &Snapshot) -> impl Iterator<Item = &'a Finding> {
    let (mut own, mut others) = (Vec::from_iter(&run.findings), Vec::from_iter(&other.findings));
    for needs_place in [true, false] {
        own.retain(|it| {
            let is_same = |other: &&Finding| {
                other.rule == it.rule && (!needs_place || other.place == it.place)
            };
            others.iter().position(is_same).map(|at| others.remove(at)).is_none()
        });
    }
    own.into_iter()
}
