//! What `--fail-above` trips on.

use super::overall::{BUILD, DEVICE, HOST, MEMORY, STEP, WALL};
use super::{Change, ChangeVerdict, Comparison};

impl Comparison {
    /// A line for each thing that trips the gate. `limit` is in percent.
    pub fn regressions(&self, limit: f64) -> Vec<String> {
        let (fraction, names_devices) = (limit / 100.0, self.spans_devices());
        let above = |what: String, change: &Change| {
            format!("{what} {}, above the limit of {limit}%", change.verdict_text())
        };
        let overall = self.overall.iter().filter(|it| self.trips_overall(it, fraction));
        let overall = overall.map(|it| above(format!("{}:", it.item.name), it));
        let rows = self
            .worse_than(fraction)
            .map(|it| above(format!("{}: {}", it.item.label(names_devices), it.metric.name()), it));
        let failed = self.failed.iter().map(|it| format!("{} failed", it.label(names_devices)));
        let findings = self.findings_gained.iter().filter(|it| it.gated);
        let findings = findings.map(|it| format!("new finding {}: {}", it.rule, it.message));
        overall.chain(rows).chain(failed).chain(findings).collect()
    }

    /// Whether a dominant kernel has changed its name, and no figure that is compared includes it.
    pub fn misses_dominant_kernel(&self) -> bool {
        self.side_by_side.is_some() && [DEVICE, STEP].iter().all(|it| self.figure(it).is_none())
    }

    fn trips_overall(&self, change: &Change, fraction: f64) -> bool {
        let matters = match change.item.name.as_str() {
            // Each program's peak is a row of its own.
            MEMORY => self.changes.iter().all(|row| (row.old, row.new) != (change.old, change.new)),
            // Host time also grows when faster kernels hide less of it, and a build may be a tiny
            // part of a run. So these count only if the run is longer by more than the limit too.
            BUILD | HOST => self.figure(WALL).is_some_and(|wall| wall.worse_by > fraction),
            _ => true,
        };
        matters && change.is_worse_by(fraction)
    }

    /// The rows that are clearly worse, and by more than `fraction`.
    pub fn worse_than(&self, fraction: f64) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |it| it.is_worse_by(fraction))
    }
}

impl Change {
    fn is_worse_by(&self, fraction: f64) -> bool {
        self.verdict == ChangeVerdict::Worse && self.worse_by > fraction
    }
}
