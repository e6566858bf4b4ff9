//! How a run was changed.

use super::document::{Document, Tone};
use crate::model::{RunChange, Snapshot};
use crate::units::plural;

const KERNELS_NAMED: usize = 4;

pub fn write(document: &mut Document, snapshot: &Snapshot) {
    document.heading("This run was changed");
    for change in &snapshot.changes {
        let tone = if change.launches > 0 { Tone::Plain } else { Tone::Warning };
        document.toned_fact(tone, "Change", headline(change));
        let unconfirmed = change.applied_to.iter().filter(|kernel| kernel.is_unconfirmed);
        let unconfirmed = unconfirmed.map(|kernel| {
            let kernel = &kernel.label;
            format!(
                "{kernel} was loaded as a binary, so cltop cannot confirm that the file is for it"
            )
        });
        document.facts(Tone::Warning, "Caution", unconfirmed);
        if !change.left_alone.is_empty() {
            let kernels = some_of(change.left_alone.iter());
            document.fact("Left alone", format!("{kernels}: the file was written from other code"));
        }
        document.facts(Tone::Bad, "Failed", &change.errors);
    }
    document.heading("");
}

/// Such as `blur with blur.cl: 120 launches`.
pub fn headline(change: &RunChange) -> String {
    let labels = change.applied_to.iter().map(|kernel| &kernel.label);
    let is_plain = labels.clone().all(|label| *label == change.kernel);
    let kernels = if is_plain { String::new() } else { format!(" of {}", some_of(labels)) };
    format!("{}: {}{kernels}", change.description(), plural(change.launches, "launch", "launches"))
}

fn some_of<'a>(labels: impl ExactSizeIterator<Item = &'a String>) -> String {
    let others = if labels.len() > KERNELS_NAMED { " and others" } else { "" };
    Vec::from_iter(labels.take(KERNELS_NAMED).map(String::as_str)).join(", ") + others
}
