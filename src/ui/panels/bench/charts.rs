//! The chart that suits a result: its sweep, the roofline, or its samples.

use crate::analysis::curves;
use crate::analysis::roofline::{self, Roofline};
use crate::model::{Benchmark, Group, Unit};
use crate::report::bench;
use crate::ui::prelude::*;
use crate::ui::widgets::histogram;
use crate::ui::widgets::plot;

/// A plot of fewer rows has no room for a legend, and shows one curve.
const MIN_ROWS_FOR_LEGEND: u16 = 12;

pub fn draw(canvas: &mut Canvas, area: Rect, row: &Benchmark) {
    let is_on_roofline = row.group() == Some(Group::Compute) || row.name == "memory.global";
    match roofline::of(canvas.snapshot, row.device).filter(|_| is_on_roofline) {
        _ if row.size_bytes.is_some() => draw_sweep(canvas, area, row),
        Some(roofline) => draw_roofline(canvas, area, &roofline, &row.name),
        None => draw_samples(canvas, area, row),
    }
}

pub fn draw_samples(canvas: &mut Canvas, area: Rect, row: &Benchmark) {
    let batch = row.amount_per_sample.filter(|&amount| amount > 1);
    let title = match batch.filter(|_| matches!(row.unit, Unit::Nanoseconds | Unit::PerSecond)) {
        Some(amount) => format!("Time per batch of {}", units::grouped(amount)),
        None => "Time per sample".to_owned(),
    };
    let border = Border::new(StyleRole::BenchBorder, title)
        .summary(row.size_bytes.map(units::bytes).unwrap_or_default())
        .bottom_right(units::plural(row.samples, "sample", "samples"));
    let inside = border.draw(canvas, area);
    histogram::draw(canvas, inside, &row.durations, None);
}

/// The row's curve among its siblings: `transfer.write.pinned` among all of `transfer.write`.
fn draw_sweep(canvas: &mut Canvas, area: Rect, row: &Benchmark) {
    let split = |name| str::rsplit_once(name, '.').unwrap_or(("", name));
    let (family, selected) = split(&row.name);
    let curves = curves::all(canvas.snapshot, row.device);
    let siblings = (curves.iter())
        .filter(|curve| curve.unit == row.unit && split(curve.name).0 == family)
        .filter(|curve| curve.name == row.name || area.height >= MIN_ROWS_FOR_LEGEND);
    let sweeps = bench::sweeps(row.unit, siblings);
    let title = if sweeps.curves.len() > 1 { family } else { &row.name };
    let inside = Border::new(StyleRole::BenchBorder, title).top_right("by size").draw(canvas, area);
    plot::draw(canvas, inside, sweeps, selected);
}

fn draw_roofline(canvas: &mut Canvas, area: Rect, roofline: &Roofline, selected: &str) {
    let inside = Border::new(StyleRole::BenchBorder, "Roofline")
        .summary(format!("memory {}", Unit::GigabytesPerSecond.text(roofline.bandwidth)))
        .bottom_right("operations per byte")
        .draw(canvas, area);
    let selected = selected.strip_prefix("compute.").unwrap_or_default();
    plot::draw(canvas, inside, bench::roofs(roofline), selected);
}
