//! Benchmark results: tables, plots of the sweeps, and the roofline.

mod charts;
mod explanation;
mod notes;
mod tables;

pub use self::charts::{roofs, sweeps};
pub use self::notes::about;
use super::document::{Document, Tone};
use super::render::text;
use crate::analysis::{curves, roofline};
use crate::model::{Benchmark, DeviceId, Group, Snapshot};

#[derive(Debug, Clone, Copy, Default)]
pub struct ReportOptions {
    /// Say what each benchmark measures.
    pub explain: bool,
    /// List every size of each sweep.
    pub sizes: bool,
}

pub fn text(snapshot: &Snapshot, options: ReportOptions, is_ascii: bool) -> String {
    let mut document = Document::default();
    write(&mut document, snapshot, options);
    let text = text::render(&document);
    if is_ascii { text.chars().map(text::in_ascii).collect() } else { text }
}

pub fn write(document: &mut Document, snapshot: &Snapshot, options: ReportOptions) {
    for device in notes::distinct(snapshot.benchmarks.iter().map(|row| row.device)) {
        write_device(document, snapshot, device, options);
    }
}

fn write_device(
    document: &mut Document,
    snapshot: &Snapshot,
    id: DeviceId,
    options: ReportOptions,
) {
    let title = snapshot.device(id).map(|device| {
        format!("{} ({}, driver {})", device.name, device.platform_name, device.driver_version)
    });
    document.heading("");
    document.paragraph(Tone::Strong, format!("{id}  {}", title.unwrap_or_default()));
    let all_curves = curves::all(snapshot, id);
    // `None` is for rows from a version of cltop with other groups.
    for group in Group::ALL.map(Some).into_iter().chain([None]) {
        let is_here = |row: &&Benchmark| row.device == id && row.group() == group;
        let rows: Vec<_> = snapshot.benchmarks.iter().filter(is_here).collect();
        let curves: Vec<_> = all_curves.iter().filter(|curve| is_here(&curve.rows[0])).collect();
        document.heading("");
        if group == Some(Group::Transfer) {
            tables::transfers(document, &curves);
        }
        // The plots and the table above already summarize the longer sweeps.
        let is_listed = |row: &&Benchmark| {
            options.sizes
                || row.size_bytes.is_none()
                || !matches!(group, Some(Group::Transfer | Group::Memory))
        };
        tables::rows(document, rows.iter().copied().filter(is_listed));
        notes::write(document, &rows);
        if options.explain {
            notes::explain(document, &rows);
        }
        match group {
            Some(Group::Transfer) => charts::write_transfers(document, &curves),
            Some(Group::Memory) => {
                curves.iter().for_each(|curve| charts::write_levels(document, curve));
            }
            _ => {}
        }
    }
    roofline::of(snapshot, id).inspect(|roofline| charts::write_roofline(document, roofline));
}

#[cfg(test)]
mod tests;
