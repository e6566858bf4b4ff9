//! What traced programs did: how they ended, the findings, and their costliest commands.

use std::cmp::Reverse;

use super::document::{Document, Tone};
use super::process::{self, Depth, lifetime};
use super::{finding, run_changes, steps, totals};
use crate::model::{Ending, NOT_ATTACHED, Role, Snapshot};
use crate::units::plural;

/// A saved snapshot has the rest.
const PROCESSES_SHOWN: usize = 8;

/// What is printed after a run. A blank line sets it apart from the program's own output.
pub fn text(snapshot: &Snapshot) -> String {
    let mut document = Document::default();
    write_run(&mut document, snapshot, Depth::Summary);
    let gap = if document.sections().next().is_some() { "\n" } else { "" };
    document.heading("");
    // `NOT_ATTACHED` is already among the findings.
    for problem in snapshot.problems.iter().filter(|problem| problem.source != NOT_ATTACHED) {
        document
            .paragraph(Tone::Warning, format!("cltop: {}: {}", problem.source, problem.message));
        document.items(Tone::Plain, &problem.fix);
    }
    format!("{gap}{}", super::render::text::render(&document))
}

pub fn write_run(document: &mut Document, snapshot: &Snapshot, depth: Depth) {
    let traced = snapshot.processes.iter().filter(|process| process.role == Role::Traced);
    let mut processes: Vec<_> = traced.collect();
    processes.sort_by_key(|process| {
        let has_died = !matches!(
            process.ending,
            None | Some(Ending::Detached | Ending::Exited { status: Some(0) })
        );
        Reverse((has_died, lifetime(snapshot, process)))
    });
    let shown = || processes.iter().take(PROCESSES_SHOWN);
    shown().for_each(|traced| process::write(document, snapshot, traced, depth));
    document.remainder(processes.len(), PROCESSES_SHOWN, "processes");
    finding::write_all(document, snapshot);
    if !processes.is_empty() {
        document
            .paragraph(Tone::Good, if snapshot.findings.is_empty() { "No findings." } else { "" });
        totals::write(document, snapshot, depth);
    }
    if depth == Depth::Full {
        shown().for_each(|traced| steps::write(document, traced));
    }
    run_changes::write(document, snapshot);
    if snapshot.dropped_records > 0 {
        let records = plural(snapshot.dropped_records, "record was", "records were");
        document.heading("");
        document.paragraph(Tone::Warning, format!("{records} lost, so details are missing."));
    }
}
