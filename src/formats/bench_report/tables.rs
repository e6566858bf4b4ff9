//! The report's tables.

use std::io::{self, Write};

use crate::analysis::curves::Curve;
use crate::formats::table::Align::{Left, Right};
use crate::formats::table::TextTable;
use crate::model::{Benchmark, Clock, Unit, text};
use crate::units::{self, or_unknown};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn rows<'a>(out: &mut dyn Write, rows: impl Iterator<Item = &'a Benchmark>) -> io::Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    let mut table = TextTable::new([
        ("BENCHMARK", Left),
        ("MEDIAN", Right),
        ("SPREAD", Right),
        ("SAMPLES", Right),
        ("CLOCK", Left),
    ]);
    for row in rows {
        let size = row.size_bytes.map(|size| format!(", {}", units::bytes(size)));
        table.push([
            format!("{}{}", row.name, size.unwrap_or_default()),
            row.result_text(),
            row.spread_text(),
            or_unknown(row.median, |_| units::grouped(row.samples)),
            or_unknown(row.clock, |clock| clock.name().to_owned()),
        ]);
    }
    writeln!(out)?;
    table.write(out)
}

pub fn transfers(out: &mut dyn Write, curves: &[&Curve]) -> io::Result<()> {
    if curves.is_empty() {
        return Ok(());
    }
    let has_lower_end = curves.iter().any(|curve| curve.lower_end().is_some());
    let has_link = curves.iter().any(|curve| curve.link_share().is_some());
    let mut table = TextTable::new([
        ("TRANSFER", Left),
        ("BY SIZE", Left),
        ("PEAK", Right),
        ("AT", Right),
        (if has_lower_end { "LARGEST" } else { "" }, Right),
        ("HALF AT", Right),
        ("LATENCY", Right),
        (if has_link { "LINK" } else { "" }, Right),
    ]);
    for curve in curves {
        let peak = curve.peak();
        let link = or_unknown(curve.link_share(), units::percent);
        table.push([
            curve.name.trim_start_matches("transfer.").to_owned(),
            sparkline(curve),
            peak.map_or_else(|| curve.summary(), |peak| curve.unit.text(peak.value)),
            or_unknown(peak, |peak| units::bytes(peak.size_bytes)),
            curve.lower_end().map(|last| curve.unit.text(last.value)).unwrap_or_default(),
            or_unknown(curve.half_peak_bytes(), units::bytes),
            or_unknown(curve.latency_ns(), |time| Unit::Nanoseconds.text(time)),
            if has_link { link } else { String::new() },
        ]);
    }
    writeln!(out)?;
    table.write(out)?;
    if has_lower_end {
        writeln!(out, "  Where the largest size is much slower, the peak is a cache's.")?;
    }
    let by_events = |curve: &&&Curve| curve.rows.iter().any(|row| row.clock == Some(Clock::Event));
    let names: Vec<_> =
        curves.iter().filter(by_events).map(|curve| text::line(curve.name)).collect();
    match names.join(" and ") {
        names if names.is_empty() => writeln!(out, "  All on the host's clock."),
        names => writeln!(out, "  On the host's clock, but {names} by events."),
    }
}

/// A column for each size, against the curve's own peak. `x` has no figure to rely on.
fn sparkline(curve: &Curve) -> String {
    let peak = curve.peak().map_or(1.0, |peak| peak.value);
    let level = |figure: f64| LEVELS[((figure / peak * 7.0).round() as usize).min(7)];
    curve.rows.iter().map(|row| row.reliable_median().map_or('x', level)).collect()
}
