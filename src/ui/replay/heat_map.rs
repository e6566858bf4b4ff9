//! A buffer as a picture: its values in shades, with marks over them.

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::replay::{BufferReport, Statistics};
use crate::ui::canvas::Canvas;
use crate::ui::styles::{GradientRole, StyleRole, Styles};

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

pub struct HeatMap<'a> {
    pub buffer: &'a BufferReport,
    /// `None` leaves only the marks.
    pub values: Option<(&'a [u8], &'a Statistics)>,
    pub marks: &'a [usize],
    pub mark: (char, StyleRole),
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
        let mut is_marked = vec![false; columns * rows];
        for index in self.marks {
            let span = |at: usize, cells: usize, length: usize| {
                at * cells / length..((at + 1) * cells / length).max(at * cells / length + 1)
            };
            for y in span(index / row_length, rows, row_count) {
                span(index % row_length, columns, row_length)
                    .for_each(|x| is_marked[y * columns + x] = true);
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
            let indices = (0..SAMPLES * SAMPLES).map(index).filter(|&it| it < count);
            let (symbol, style) = match (indices.clone().next(), self.level(indices)) {
                _ if is_marked[cell] => (self.mark.0, styles.style(self.mark.1)),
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

    /// The mean of the finite values, as a position in the buffer's range.
    fn level(&self, indices: impl Iterator<Item = usize>) -> Option<f64> {
        let ((bytes, statistics), element) = (self.values?, self.buffer.element);
        let values =
            indices.map(|at| element.scalar.value(bytes, at - usize::from(element.is_padding(at))));
        let levels: Vec<_> =
            values.filter(|it| it.is_finite()).map(|it| statistics.position(it)).collect();
        (!levels.is_empty()).then(|| levels.iter().sum::<f64>() / levels.len() as f64)
    }
}
