//! Says why the table of kernels and the split of wall time give different times for the kernels.

use super::wall_time::WallTime;
use crate::model::{Nanos, Process, Snapshot};
use crate::units;

/// Whether a reader would notice, given that estimates have three digits.
pub fn differ(one: Nanos, other: Nanos) -> bool {
    one.abs_diff(other) > one.max(other) / 20
}

/// A clause with the main reasons why the kernels' rows add up to more than their wall time.
pub fn why_rows_exceed(process: &Process, rows_ns: Nanos, wall_ns: Nanos) -> String {
    let time = process.evidence.device_time.unwrap_or_default();
    let excess = rows_ns.saturating_sub(wall_ns);
    let overlap = time.sum_ns.saturating_sub(time.union_ns);
    let unexplained = excess.saturating_sub(time.event_cost_ns).saturating_sub(overlap);
    let reasons = [
        (time.event_cost_ns, "a timed launch includes its event's own cost"),
        (overlap, "commands overlap"),
        (unexplained, "each estimates the untimed launches in its own way"),
    ];
    let main = reasons.into_iter().filter(|&(part, _)| part >= excess / 4);
    Vec::from_iter(main.map(|(_, reason)| reason)).join(", and ")
}

/// `None` if the two agree, or differ by under a hundredth of the wall time.
pub fn kernel_note(snapshot: &Snapshot, process: &Process, time: &WallTime) -> Option<String> {
    let rows = snapshot.kernels.iter().filter(|row| row.process == process.id);
    let rows_ns = rows.filter_map(|row| row.total_ns).fold(0, Nanos::saturating_add);
    let is_visible = rows_ns.saturating_sub(time.kernels) > time.total() / 100;
    (is_visible && differ(rows_ns, time.kernels)).then(|| {
        let [wall, rows] =
            [time.kernels, rows_ns].map(|ns| units::estimate(units::duration(ns), true));
        let reason = why_rows_exceed(process, rows_ns, time.kernels);
        format!("kernels have {wall} of that and {rows} in their table, since {reason}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DeviceTime, Kernel};

    fn note(rows_ns: Nanos, overlap_ns: Nanos, event_cost_ns: Nanos) -> Option<String> {
        let mut process = Process::default();
        let (union_ns, sum_ns) = (500, 500 + overlap_ns);
        process.evidence.device_time =
            Some(DeviceTime { union_ns, sum_ns, event_cost_ns, ..DeviceTime::default() });
        let kernels = vec![Kernel { total_ns: Some(rows_ns), ..Kernel::default() }];
        let time = WallTime { kernels: 500, host: 500, ..WallTime::default() };
        kernel_note(&Snapshot { kernels, ..Snapshot::default() }, &process, &time)
    }

    #[test]
    fn a_visible_difference_gets_the_reasons_that_account_for_it() {
        assert_eq!(note(520, 20, 0), None);
        assert_eq!(
            note(900, 390, 10).unwrap(),
            "kernels have ~500 ns of that and ~900 ns in their table, since commands overlap"
        );
        assert!(note(900, 200, 200).unwrap().ends_with("own cost, and commands overlap"));
        assert!(note(600, 0, 0).unwrap().contains("since each estimates the untimed"));
    }
}
