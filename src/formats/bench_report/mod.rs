//! Benchmark results as text: tables, plots of the sweeps, and the roofline.

mod charts;
mod notes;
mod plot;
mod tables;

use std::io::{self, Write};

use crate::analysis::{curves, roofline};
use crate::model::{Benchmark, DeviceId, Group, Snapshot, text};

#[derive(Debug, Clone, Copy, Default)]
pub struct ReportOptions {
    /// Draw with ASCII characters alone.
    pub ascii: bool,
    /// Say what each benchmark measures.
    pub explain: bool,
    /// List every size of each sweep.
    pub sizes: bool,
}

/// Writes nothing if nothing was measured.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot, options: ReportOptions) -> io::Result<()> {
    let mut report = Vec::new();
    for device in distinct(snapshot.benchmarks.iter().map(|row| row.device)) {
        write_device(&mut report, snapshot, device, options)?;
    }
    let report = String::from_utf8_lossy(report.trim_ascii_start());
    match options.ascii {
        true => out.write_all(report.chars().map(in_ascii).collect::<String>().as_bytes()),
        false => out.write_all(report.as_bytes()),
    }
}

fn write_device(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    id: DeviceId,
    options: ReportOptions,
) -> io::Result<()> {
    let title = snapshot.device(id).map(|device| {
        format!("{} ({}, driver {})", device.name, device.platform_name, device.driver_version)
    });
    writeln!(out, "\n{id}  {}", text::line(&title.unwrap_or_default()))?;
    let all_curves = curves::all(snapshot, id);
    // `None` is for rows from a version of cltop with other groups.
    for group in Group::ALL.map(Some).into_iter().chain([None]) {
        let is_here = |row: &&Benchmark| row.device == id && row.group() == group;
        let rows: Vec<_> = snapshot.benchmarks.iter().filter(is_here).collect();
        let curves: Vec<_> = all_curves.iter().filter(|curve| is_here(&curve.rows[0])).collect();
        if group == Some(Group::Transfer) {
            tables::transfers(out, &curves)?;
        }
        // The plots and the table above already summarize the longer sweeps.
        let is_listed = |row: &&Benchmark| {
            options.sizes
                || row.size_bytes.is_none()
                || !matches!(group, Some(Group::Transfer | Group::Memory))
        };
        tables::rows(out, rows.iter().copied().filter(is_listed))?;
        notes::write(out, &rows)?;
        if options.explain {
            notes::explain(out, &rows)?;
        }
        match group {
            Some(Group::Transfer) => charts::transfers(out, &curves)?,
            Some(Group::Memory) => {
                curves.iter().try_for_each(|curve| charts::levels(out, curve))?;
            }
            _ => {}
        }
    }
    roofline::of(snapshot, id).map_or(Ok(()), |roofline| charts::roofline(out, &roofline))
}

/// Each item once, in the order of first appearance.
fn distinct<T: Copy + Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|&item| seen.insert(item)).collect()
}

/// One character for one, so that columns stay where they are.
fn in_ascii(symbol: char) -> char {
    match symbol {
        '─' | '–' => '-',
        '│' | '┤' => '|',
        '└' | '┬' => '+',
        '▁' => '_',
        '▂' | '▃' | '\u{2800}'..='\u{28ff}' => '.',
        '▄' | '▅' => ':',
        '▆' | '▇' => '=',
        '█' => '#',
        '±' => ' ',
        'µ' => 'u',
        '×' => 'x',
        _ if symbol.is_ascii() => symbol,
        _ => '?',
    }
}

#[cfg(test)]
mod tests;
