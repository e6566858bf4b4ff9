//! A buffer as a picture: its values in shades, with marks over them.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::replay::{BufferReport, Statistics};
use crate::ui::prelude::*;

const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
/// The values sampled along each side of a cell.
const SAMPLES: usize = 4;

/// The shades from the least value to the greatest, for a legend.
pub fn scale(styles: &Styles) -> impl Iterator<Item = Span<'static>> {
    SHADES.iter().enumerate().map(|(index, shade)| {
        let level = (index as f64 + 0.5) / SHADES.len() as f64;
        Span::styled(shade.to_string(), styles.gradient(GradientRole::Memory, level))
    })
}

/// The error of the faintest shade. The darkest is for a value that is off by its own size.
pub fn least_error(buffer: &BufferReport) -> f64 {
    if buffer.element.scalar.bytes() == 8 { 1e-16 } else { 1e-8 }
}

/// The shades of errors, from the least to the greatest. The dot is kept for equal values.
pub fn error_scale(styles: &Styles) -> impl Iterator<Item = Span<'static>> {
    [0.125, 0.375, 0.625, 0.875].into_iter().map(|level| {
        let (shade, style) = error_shade(styles, level);
        Span::styled(shade.to_string(), style)
    })
}

fn error_shade(styles: &Styles, level: f64) -> (char, Style) {
    let shades = &SHADES[1..];
    let shade = shades[((level * shades.len() as f64) as usize).min(shades.len() - 1)];
    (shade, styles.gradient(GradientRole::Load, level))
}

pub struct HeatMap<'a> {
    pub buffer: &'a BufferReport,
    /// `None` leaves only the marks.
    pub values: Option<(&'a [u8], &'a Statistics)>,
    pub marks: &'a [usize],
    pub mark: (char, StyleRole),
    /// Each mark's relative error, by whose size it is shaded. Empty for plain marks.
    pub errors: &'a [f64],
}

impl HeatMap<'_> {
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let (count, styles) = (self.buffer.count(), canvas.styles);
        if area.is_empty() || count == 0 {
            return;
        }
        // A buffer without a row length is wrapped to fit the area.
        let (columns, rows) = (usize::from(area.width), usize::from(area.height));
        let row_length =
            self.buffer.row_length.unwrap_or(count.div_ceil(rows).max(columns.min(count)));
        let row_count = count.div_ceil(row_length);
        // The largest error in each marked cell.
        let mut marked = vec![None; columns * rows];
        for (number, index) in self.marks.iter().enumerate() {
            let error = self.errors.get(number).copied().unwrap_or(0.0);
            let span = |at: usize, cells: usize, length: usize| {
                at * cells / length..((at + 1) * cells / length).max(at * cells / length + 1)
            };
            for y in span(index / row_length, rows, row_count) {
                for x in span(index % row_length, columns, row_length) {
                    let cell = &mut marked[y * columns + x];
                    *cell = Some(error.max(cell.unwrap_or(0.0)));
                }
            }
        }
        for (cell, position) in area.positions().enumerate() {
            // The samples lie evenly in the cell.
            let sample = |at: usize, step: usize, cells: usize, length: usize| {
                ((at * SAMPLES + step) * 2 + 1) * length / (cells * SAMPLES * 2)
            };
            let index = |step: usize| {
                sample(cell / columns, step / SAMPLES, rows, row_count) * row_length
                    + sample(cell % columns, step % SAMPLES, columns, row_length)
            };
            let indices = (0..SAMPLES * SAMPLES).map(index).filter(|&index| index < count);
            let (symbol, style) = match (indices.clone().next(), self.level(indices)) {
                _ if let Some(error) = marked[cell] => self.marked_cell(styles, error),
                (None, _) => continue,
                (_, Some(level)) => (
                    SHADES[((level * SHADES.len() as f64) as usize).min(SHADES.len() - 1)],
                    styles.gradient(GradientRole::Memory, level),
                ),
                (_, None) if self.values.is_some() => (self.mark.0, styles.style(self.mark.1)),
                (_, None) => (SHADES[0], styles.style(StyleRole::Track)),
            };
            canvas.put(position.x, position.y, symbol, style);
        }
    }

    fn marked_cell(&self, styles: &Styles, error: f64) -> (char, Style) {
        if self.errors.is_empty() {
            return (self.mark.0, styles.style(self.mark.1));
        }
        error_shade(styles, (1.0 - error.log(least_error(self.buffer))).clamp(0.0, 1.0))
    }

    /// The mean of the finite values, as a position in the buffer's range.
    fn level(&self, indices: impl Iterator<Item = usize>) -> Option<f64> {
        let ((bytes, statistics), element) = (self.values?, self.buffer.element);
        let values =
            indices.map(|at| element.scalar.value(bytes, at - usize::from(element.is_padding(at))));
        let levels: Vec<_> = values
            .filter(|value| value.is_finite())
            .map(|value| statistics.position(value))
            .collect();
        (!levels.is_empty()).then(|| levels.iter().sum::<f64>() / levels.len() as f64)
    }
}
