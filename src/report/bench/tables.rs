//! The report's tables.

use crate::analysis::curves::Curve;
use crate::model::{Benchmark, Clock, Unit};
use crate::report::document::{Document, Tone};
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::units::{self, or_unknown};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn rows<'a>(document: &mut Document, rows: impl Iterator<Item = &'a Benchmark>) {
    let mut table = Table::new([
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
    document.table(table);
}

pub fn transfers(document: &mut Document, curves: &[&Curve]) {
    if curves.is_empty() {
        return;
    }
    let has_lower_end = curves.iter().any(|curve| curve.lower_end().is_some());
    let mut table = Table::of_figures(
        &["TRANSFER", "BY SIZE"],
        &["PEAK", "AT", "LARGEST", "HALF AT", "LATENCY", "LINK"],
    );
    for curve in curves {
        let peak = curve.peak();
        table.push([
            curve.name.trim_start_matches("transfer.").to_owned(),
            sparkline(curve),
            peak.map_or_else(|| curve.summary(), |peak| curve.unit.text(peak.value)),
            or_unknown(peak, |peak| units::bytes(peak.size_bytes)),
            curve.lower_end().map(|last| curve.unit.text(last.value)).unwrap_or_default(),
            or_unknown(curve.half_peak_bytes(), units::bytes),
            or_unknown(curve.latency_ns(), |time| Unit::Nanoseconds.text(time)),
            curve.link_share().map(units::percent).unwrap_or_default(),
        ]);
    }
    document.table(table);
    let caution = "Where the largest size is much slower, the peak is a cache's.";
    document.items(Tone::Plain, has_lower_end.then_some(caution));
    let by_events = |curve: &&&Curve| curve.rows.iter().any(|row| row.clock == Some(Clock::Event));
    let names: Vec<_> = curves.iter().filter(by_events).map(|curve| curve.name).collect();
    let clocks = match names.join(" and ") {
        names if names.is_empty() => "All on the host's clock.".to_owned(),
        names => format!("Timed on the host's clock, except {names}, by events."),
    };
    document.items(Tone::Plain, [clocks]);
}

/// A column for each size, against the curve's own peak. `x` has no figure to rely on.
fn sparkline(curve: &Curve) -> String {
    let peak = curve.peak().map_or(1.0, |peak| peak.value);
    let level = |figure: f64| LEVELS[((figure / peak * 7.0).round() as usize).min(7)];
    curve.rows.iter().map(|row| row.reliable_median().map_or('x', level)).collect()
}

impl Benchmark {
    /// `±1.2%`, or a dash.
    pub fn spread_text(&self) -> String {
        or_unknown(self.spread(), |spread| {
            format!("±{:.*}%", usize::from(spread < 1.0), spread * 100.0)
        })
    }
}
