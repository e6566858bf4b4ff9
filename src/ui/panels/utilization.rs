//! How much of each part of a device is in use.

use crate::model::Utilization;
use crate::ui::prelude::*;

pub fn draw(canvas: &mut Canvas, area: Rect, title: String, utilization: Utilization) {
    let styles = canvas.styles;
    let inside = Border::new(StyleRole::DevicesBorder, title)
        .bottom_right("all processes")
        .draw(canvas, area);
    let is_narrow = inside.width < 32;
    let parts = [
        (if is_narrow { "DRAM" } else { "DRAM bandwidth" }, utilization.dram_bandwidth_fraction),
        ("occupancy", utilization.occupancy_fraction),
        ("FP32", utilization.fp32_fraction),
        ("FP64", utilization.fp64_fraction),
        ("integer", utilization.integer_fraction),
        (if is_narrow { "units" } else { "compute units" }, utilization.compute_units_fraction),
    ];
    let name_width = parts.iter().map(|(name, _)| name.len() + 1).max().unwrap_or(0);
    let meter_width = inside.width.saturating_sub(name_width as u16);
    let line = |(name, fraction): (&str, Option<f64>)| {
        let mut line = Line::from(styles.span(StyleRole::Text, format!("{name:name_width$}")));
        line.extend(bars::percent_meter(styles, fraction, meter_width));
        line
    };
    canvas.lines(inside, parts.map(line));
}
