//! The rows under the panel: what is missing, the latest problem and the top finding.

use ratatui::text::Line;

use crate::model::{Process, Rank, Snapshot};
use crate::ui::look::{Look, Role};
use crate::ui::widgets::prose;
use crate::units;

const LONGEST_MARK: u16 = " ! (1 of 10) ".len() as u16;

pub fn lines(snapshot: &Snapshot, look: &Look, width: u16) -> Vec<Line<'static>> {
    let alert = |role, count: usize, message: String| {
        let more = (count > 1).then(|| look.ink(Role::Dim, format!("(1 of {count}) ")));
        let parts = [Some(look.ink(role, " ! ")), more, Some(look.ink(Role::Text, message))];
        parts.into_iter().flatten().collect()
    };
    let mut lines = Vec::new();
    if snapshot.dropped_records > 0 {
        let lost = units::plural(snapshot.dropped_records, "record was", "records were");
        lines.push(alert(Role::Warning, 1, format!("{lost} lost, so some figures are incomplete")));
    }
    // Without devices, the problems fill the panel.
    if let Some(problem) = snapshot.problems.last().filter(|_| !snapshot.devices.is_empty()) {
        let source = problem.source.rsplit('/').next().unwrap_or_default();
        let message = format!("{source}: {}", problem.message);
        // The call that a driver failed in comes last, and is worth a second row.
        let mut rows = prose::wrap(&message, width.saturating_sub(LONGEST_MARK)).into_iter();
        lines.push(alert(Role::Error, snapshot.problems.len(), rows.next().unwrap_or_default()));
        let rest = rows.reduce(|rest, row| format!("{rest} {row}"));
        lines.extend(rest.map(|rest| look.ink(Role::Text, format!("   {rest}")).into()));
    }
    let blind_spots = snapshot.processes.iter().flat_map(|process| &process.untraced);
    if let Some(first) = blind_spots.clone().next() {
        lines.push(alert(Role::Warning, blind_spots.count(), format!("Not traced: {first}")));
    }
    if let Some(doubt) = snapshot.processes.iter().find_map(Process::doubt) {
        lines.push(alert(Role::Warning, 1, format!("Sampled {doubt}")));
    }
    if let Some(finding) = snapshot.findings.first() {
        lines.push(alert(Role::Warning, snapshot.findings.len(), finding.message.clone()));
    }
    if let Some(slowest) = Rank::slowest_of(&snapshot.ranks) {
        lines.push(alert(Role::Accent, 1, slowest));
    }
    lines
}
