//! The chart that suits a result: its sweep, the roofline, or its samples.

use ratatui::layout::Rect;

use crate::analysis::curves;
use crate::analysis::roofline::{self, Roofline};
use crate::model::{Benchmark, Group, Unit};
use crate::ui::canvas::Canvas;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::histogram;
use crate::ui::widgets::plot::{LogLogPlot, PlotCurve};
use crate::units;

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
    let family = row.name.rsplit_once('.').map_or("", |(family, _)| family);
    let curves: Vec<_> = curves::all(canvas.snapshot, row.device)
        .iter()
        .filter(|curve| curve.unit == row.unit)
        .filter(|curve| curve.name == row.name || area.height >= MIN_ROWS_FOR_LEGEND)
        .filter_map(|curve| {
            let (_, name) = curve.name.rsplit_once('.').filter(|&(other, _)| other == family)?;
            let points = curve.points().into_iter();
            Some(PlotCurve {
                name: name.to_owned(),
                points: points.map(|point| (point.size_bytes as f64, point.value)).collect(),
                is_selected: curve.name == row.name,
            })
        })
        .collect();
    let title = if curves.len() > 1 { family } else { &row.name };
    let inside = Border::new(StyleRole::BenchBorder, title).top_right("by size").draw(canvas, area);
    let format_x = &|size: f64| units::bytes(size as u64);
    LogLogPlot { curves: &curves, format_x, format_y: &|value| row.unit.text(value) }
        .draw(canvas, inside);
}

fn draw_roofline(canvas: &mut Canvas, area: Rect, roofline: &Roofline, selected: &str) {
    let [min, max] = roofline.intensities();
    let curves: Vec<_> = (roofline.roofs.iter())
        .map(|roof| PlotCurve {
            name: roof.name.to_owned(),
            points: [min, roof.ridge, max]
                .map(|intensity| (intensity, roofline.attainable(roof, intensity)))
                .into(),
            is_selected: selected.strip_prefix("compute.") == Some(roof.name),
        })
        .collect();
    let inside = Border::new(StyleRole::BenchBorder, "Roofline")
        .summary(format!("memory {}", Unit::GigabytesPerSecond.text(roofline.bandwidth)))
        .bottom_right("operations per byte")
        .draw(canvas, area);
    let format_x = &|intensity: f64| {
        if intensity < 1.0 { format!("1/{}", 1.0 / intensity) } else { intensity.to_string() }
    };
    LogLogPlot { curves: &curves, format_x, format_y: &|rate| Unit::Gops.text(rate) }
        .draw(canvas, inside);
}
