//! A buffer's histogram, and its values side by side.

use crate::replay::{BufferReport, Stage, Statistics, number_text};
use crate::ui::prelude::*;

const INDEX_WIDTH: usize = 12;

pub fn draw_histogram(canvas: &mut Canvas, area: Rect, statistics: &Statistics) {
    let (styles, bins) = (canvas.styles, &statistics.histogram);
    let Some((min, max)) = statistics.min.zip(statistics.max).filter(|_| area.height >= 2) else {
        return prose::note(canvas, area, "no finite value");
    };
    if min == max {
        return prose::note(canvas, area, &format!("all {}", number_text(min)));
    }
    // Columns of unequal numbers of bins would show a pattern, so each has its bins' mean.
    let (columns, rows) = (usize::from(area.width), usize::from(area.height) - 1);
    let density = |column: usize| {
        let start = column * bins.len() / columns;
        let own = &bins[start..((column + 1) * bins.len() / columns).max(start + 1)];
        own.iter().sum::<u64>() as f64 / own.len() as f64
    };
    let top = (0..columns).map(density).fold(0.0, f64::max);
    for column in 0..columns {
        let eighths = bars::steps(density(column) / top, rows * 8);
        let style = styles.gradient(GradientRole::Memory, column as f64 / columns as f64);
        for row in 0..rows {
            let symbol = bars::HEIGHTS[eighths.saturating_sub(row * 8).min(8)];
            canvas.put(area.x + column as u16, area.y + (rows - 1 - row) as u16, symbol, style);
        }
    }
    let axis = Rect { y: area.bottom() - 1, height: 1, ..area };
    canvas.line(axis, styles.span(StyleRole::Dim, number_text(min)));
    canvas.line(axis, Line::from(styles.span(StyleRole::Dim, number_text(max))).right_aligned());
}

/// The stages that differ, each with its heading.
fn stages(buffer: &BufferReport) -> Vec<(&'static str, Stage)> {
    let all = [
        ("BEFORE", Stage::Before, true),
        ("AFTER", Stage::After, buffer.changed_bytes > 0),
        ("REPLAYED", Stage::Replayed, buffer.difference.is_some()),
    ];
    all.into_iter()
        .filter_map(|(heading, stage, differs)| differs.then_some((heading, stage)))
        .collect()
}

/// Enough for the longest value of the buffer's type.
fn value_width(buffer: &BufferReport) -> usize {
    match (buffer.element.scalar.bytes(), buffer.element.scalar.is_float()) {
        (8, true) => 25,
        (8, false) => 21,
        (_, true) => 15,
        _ => 12,
    }
}

pub fn values_width(buffer: &BufferReport) -> u16 {
    (INDEX_WIDTH + 2 + stages(buffer).len() * value_width(buffer)) as u16
}

/// From the scalar at `first`. Where they do not all fit, the earliest stages are left out.
pub fn draw_values(canvas: &mut Canvas, area: Rect, buffer: &BufferReport, first: usize) {
    let (styles, scalar, width, mut stages) =
        (canvas.styles, buffer.element.scalar, value_width(buffer), stages(buffer));
    let fitting = (usize::from(area.width).saturating_sub(INDEX_WIDTH + 2) / width).max(1);
    stages.drain(..stages.len().saturating_sub(fitting));
    let headings: String = stages.iter().map(|(name, _)| format!("{name:>width$}")).collect();
    let header =
        Line::from(styles.span(StyleRole::Header, format!("{:INDEX_WIDTH$}{headings}", "AT")));
    let row = |index: usize| {
        let sides = buffer.contents(Stage::After).zip(buffer.contents(Stage::Replayed));
        let differs =
            sides.is_some_and(|(after, replayed)| scalar.distance(after, replayed, index) > 0.0);
        let mut line = Line::from(
            styles.span(StyleRole::Dim, format!("{:INDEX_WIDTH$}", buffer.index_text(index))),
        );
        for (stage, bytes) in
            stages.iter().filter_map(|&(_, stage)| Some((stage, buffer.contents(stage)?)))
        {
            let role = match stage {
                Stage::Replayed if differs => StyleRole::Error,
                _ if !scalar.value(bytes, index).is_finite() => StyleRole::Warning,
                _ => StyleRole::Text,
            };
            line.push_span(styles.span(role, format!("{:>width$}", scalar.text(bytes, index))));
        }
        line.extend(differs.then(|| styles.span(StyleRole::Error, " ×")));
        line
    };
    let indices = (first..buffer.count()).filter(|&index| !buffer.element.is_padding(index));
    canvas.lines(area, [header].into_iter().chain(indices.map(row)));
}
