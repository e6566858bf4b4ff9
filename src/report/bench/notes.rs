//! The notes under a group's tables.

use std::collections::{BTreeMap, BTreeSet};

use super::explanation;
use crate::analysis::curves;
use crate::model::{BenchStatus, Benchmark, Snapshot};
use crate::report::document::{Document, Tone};
use crate::units;

/// Writes each note once, however many rows carry it.
pub fn write(document: &mut Document, rows: &[&Benchmark]) {
    let mut notes: Vec<(String, Vec<&Benchmark>)> = Vec::new();
    let mut indices = BTreeMap::new();
    for &row in rows {
        for note in notes_of(row) {
            let index = *indices.entry(note.clone()).or_insert_with(|| {
                notes.push((note, Vec::new()));
                notes.len() - 1
            });
            notes[index].1.push(row);
        }
    }
    let lines = notes.iter().map(|(note, rows)| format!("{}: {note}", row_names(rows)));
    document.items(Tone::Plain, lines);
}

fn notes_of(row: &Benchmark) -> Vec<String> {
    let mut notes: Vec<_> = row.notes().map(str::to_owned).collect();
    // A sweep's rows are not listed one by one, so their status is said here.
    if row.size_bytes.is_some() && row.status != BenchStatus::Ok {
        notes = vec![format!("{}: {}", row.status.name(), notes.join("; "))];
    }
    if row.cached {
        let day = row.measured_at.as_deref().and_then(|time| time.split('T').next());
        notes.push(format!("from an earlier run ({})", day.unwrap_or(units::UNKNOWN)));
    }
    notes
}

/// `transfer.copy at 4 B to 16 KiB`, or `launch.empty.queued, .submitted, .running`.
fn row_names(rows: &[&Benchmark]) -> String {
    let names = distinct(rows.iter().map(|row| row.name.as_str()));
    let sizes: BTreeSet<_> = rows.iter().filter_map(|row| row.size_bytes).collect();
    let sizes: Vec<_> = sizes.into_iter().map(units::bytes).collect();
    let family = |name: &str| name.rfind('.').map(|end| name[..end].to_owned());
    let after =
        |pair: &[&str]| match family(pair[1]).filter(|own| Some(own) == family(pair[0]).as_ref()) {
            Some(shared) => format!(", {}", &pair[1][shared.len()..]),
            None => format!(", {}", pair[1]),
        };
    let names = format!("{}{}", names[0], names.windows(2).map(after).collect::<String>());
    match &sizes[..] {
        _ if rows.iter().any(|row| row.size_bytes.is_none()) => names,
        [first, .., last] => format!("{names} at {first} to {last}"),
        sizes => format!("{names} at {}", sizes.concat()),
    }
}

pub fn explain(document: &mut Document, rows: &[&Benchmark]) {
    let explained =
        rows.iter().filter_map(|row| Some((row.name.as_str(), explanation::of(&row.name)?)));
    for alike in distinct(explained).chunk_by(|one, next| one.1 == next.1) {
        let names: Vec<_> = alike.iter().map(|&(name, _)| name).collect();
        document.heading(names.join(", "));
        document.items(Tone::Plain, [alike[0].1]);
    }
}

/// Each item once, in the order of first appearance.
pub fn distinct<T: Copy + Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|&item| seen.insert(item)).collect()
}

/// One result. Its own notes come first, since a small box cuts off the rest.
pub fn about(snapshot: &Snapshot, row: &Benchmark) -> Document {
    let mut document = Document::default();
    let tone = if row.status == BenchStatus::Ok { Tone::Dim } else { Tone::Warning };
    document.paragraph(tone, notes_of(row).join("; "));
    document.items(Tone::Plain, explanation::of(&row.name));
    let curves = curves::all(snapshot, row.device);
    let curve = curves.iter().find(|curve| curve.name == row.name);
    document.items(Tone::Good, curve.map(curves::Curve::summary));
    document
}
