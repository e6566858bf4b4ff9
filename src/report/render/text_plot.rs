//! Line plots in plain text, 80 columns wide. Letters tell the lines apart, since there is no colour.

use crate::report::plot::Plot;

const COLUMNS: usize = 62;
const ROWS: usize = 10;
const LABEL_COLUMNS: usize = 11;
/// Columns from one label of the x axis to the next, at least.
const LABEL_PITCH: usize = 9;
/// The bit of each dot in a braille character, by row and column.
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// It is nothing if there is no line to draw.
pub fn render(plot: &Plot) -> String {
    let points = || plot.curves.iter().flat_map(|curve| &curve.points);
    let x = Axis::over(points().map(|&(x, _)| x), true);
    let y = Axis::over(points().map(|&(_, y)| y), !plot.is_from_zero);
    if x.has_extent() && y.has_extent() { TextPlot { plot, x, y }.text() } else { String::new() }
}

struct TextPlot<'a> {
    plot: &'a Plot,
    x: Axis,
    y: Axis,
}

struct Axis {
    /// Exponents of two if it is logarithmic.
    ends: [f64; 2],
    is_logarithmic: bool,
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, is_logarithmic: bool) -> Self {
        let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
        let ends = match is_logarithmic {
            true => values.map(f64::log2).fold([f64::MAX, f64::MIN], widen),
            false => [0.0, values.fold(0.0, f64::max)],
        };
        Self { ends, is_logarithmic }
    }

    fn has_extent(&self) -> bool {
        (f64::MIN_POSITIVE..f64::MAX).contains(&(self.ends[1] - self.ends[0]))
    }

    /// From 0 to 1.
    fn fraction(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.log2() } else { value };
        ((value - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(0.0, 1.0)
    }

    fn value_at(&self, fraction: f64) -> f64 {
        let value = self.ends[0] + fraction * (self.ends[1] - self.ends[0]);
        if self.is_logarithmic { value.exp2() } else { value }
    }
}

impl TextPlot<'_> {
    fn text(&self) -> String {
        let mut text = String::new();
        for (row, cells) in self.cells().iter().enumerate() {
            let label = self.plot.y.text(self.y.value_at(1.0 - row as f64 / (ROWS - 1) as f64));
            let (label, edge) = if row % 3 == 0 { (label.as_str(), '┤') } else { ("", '│') };
            let cells: String = cells.iter().collect();
            text += &format!("{label:>LABEL_COLUMNS$} {edge}{}\n", cells.trim_end());
        }
        let (mut edge, mut labels) = (['─'; COLUMNS], String::new());
        for (column, label) in self.ticks() {
            edge[column] = '┬';
            let end = LABEL_COLUMNS + 2 + column + label.len().div_ceil(2);
            labels += &format!("{label:>0$}", end.saturating_sub(labels.len()));
        }
        format!("{text}{:LABEL_COLUMNS$} └{}\n{labels}\n", "", String::from_iter(edge))
    }

    /// The dot at a point. The ends of each axis lie in the middle of a cell, beside their labels.
    fn dot(&self, x: f64, y: f64) -> (f64, f64) {
        let across = 0.5 + self.x.fraction(x) * (2 * (COLUMNS - 1)) as f64;
        let down = 1.5 + (1.0 - self.y.fraction(y)) * (4 * (ROWS - 1)) as f64;
        (across, down)
    }

    fn cell(&self, x: f64, y: f64) -> (usize, usize) {
        let (across, down) = self.dot(x, y);
        (across.round() as usize / 2, down.round() as usize / 4)
    }

    fn cells(&self) -> Vec<[char; COLUMNS]> {
        let mut dots = vec![[0_u8; COLUMNS]; ROWS];
        for pair in self.plot.curves.iter().flat_map(|curve| curve.points.windows(2)) {
            let [from, to] = [pair[0], pair[1]].map(|(x, y)| self.dot(x, y));
            let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs()).ceil().max(1.0);
            for along in (0..=steps as usize).map(|step| step as f64 / steps) {
                let across = (from.0 + along * (to.0 - from.0)).round() as usize;
                let down = (from.1 + along * (to.1 - from.1)).round() as usize;
                dots[down / 4][across / 2] |= DOTS[down % 4][across % 2];
            }
        }
        let braille = |dots| char::from_u32(0x2800 + u32::from(dots)).filter(|_| dots != 0_u8);
        let mut cells: Vec<_> =
            dots.iter().map(|row| row.map(|dots| braille(dots).unwrap_or(' '))).collect();
        for (mark, points) in self.plot.curves.iter().flat_map(|curve| &curve.marks) {
            for (column, row) in points.iter().map(|&(x, y)| self.cell(x, y)) {
                cells[row][column] = *mark;
            }
        }
        cells
    }

    fn ticks(&self) -> impl Iterator<Item = (usize, String)> {
        let [low, high] = self.x.ends;
        let step = ((high - low) * LABEL_PITCH as f64 / (COLUMNS - 1) as f64).ceil() as usize;
        (low.ceil() as i32..=high.floor() as i32).step_by(step.max(1)).map(|exponent| {
            let value = f64::from(exponent).exp2();
            (self.cell(value, 1.0).0, self.plot.x.label(value))
        })
    }
}
