//! Curves on logarithmic axes.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::braille::BrailleGrid;
use super::prose;
use crate::report::{Plot, PlotCurve};
use crate::ui::canvas::{Canvas, width};
use crate::ui::styles::StyleRole;

pub struct LogLogPlot<'a> {
    pub plot: &'a Plot,
    /// The name of the curve that is drawn last, over the others.
    pub selected: &'a str,
}

struct LogAxis {
    low: f64,
    high: f64,
}

impl LogAxis {
    /// The axis spans a factor of two or more, so that noise does not look like a trend.
    fn over(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let low = values.clone().reduce(f64::min)?.log2();
        let high = values.reduce(f64::max)?.log2();
        let margin = (1.0 - (high - low)).max(0.0) / 2.0;
        Some(Self { low: low - margin, high: high + margin })
    }

    fn position(&self, value: f64, steps: usize) -> usize {
        ((value.log2() - self.low) / (self.high - self.low) * (steps - 1) as f64).round() as usize
    }

    fn exponent_at(&self, along: f64) -> f64 {
        self.low + (self.high - self.low) * along
    }
}

/// A point that is not positive has no place on these axes.
fn plottable(curve: &PlotCurve) -> impl Iterator<Item = (f64, f64)> + Clone {
    let fits = |value: f64| value > 0.0 && value.is_finite();
    curve.points.iter().copied().filter(move |&(x, y)| fits(x) && fits(y))
}

impl LogLogPlot<'_> {
    const LABEL_WIDTH: u16 = 9;

    /// Each curve has a letter as well as a colour, in the legend and on the curve.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let styles = canvas.styles;
        let points = self.plot.curves.iter().flat_map(plottable);
        let axes =
            LogAxis::over(points.clone().map(|(x, _)| x)).zip(LogAxis::over(points.map(|p| p.1)));
        let Some((x_axis, y_axis)) = axes else {
            return prose::note(canvas, area, "nothing to plot");
        };
        let has_several = self.plot.curves.len() > 1;
        let legend = if has_several { self.legend(canvas, area.width) } else { Vec::new() };
        let below = legend.len() as u16 + 1;
        if area.width < Self::LABEL_WIDTH + 12 || area.height < below + 2 {
            return prose::note(canvas, area, "no room for the plot");
        }
        let plot_area = Rect {
            x: area.x + Self::LABEL_WIDTH + 1,
            width: area.width - Self::LABEL_WIDTH - 1,
            height: area.height - below,
            ..area
        };
        self.draw_axes(canvas, plot_area, &x_axis, &y_axis);
        canvas.lines(Rect { y: plot_area.bottom() + 1, height: below - 1, ..area }, legend);

        let mut dots = BrailleGrid::new(plot_area);
        let mut letters = Vec::new();
        let mut curves: Vec<_> = self.plot.curves.iter().enumerate().collect();
        curves.sort_by_key(|(_, curve)| curve.name == self.selected);
        for (index, curve) in curves {
            let to_dot =
                |(x, y)| (x_axis.position(x, dots.width()), y_axis.position(y, dots.height()));
            let path: Vec<_> = plottable(curve).map(to_dot).collect();
            path.windows(2).for_each(|pair| dots.line(pair[0], pair[1], styles.series(index)));
            // Curves often end together, so each is lettered at a different point.
            let lettered = path.iter().rev().cycle().nth(index).filter(|_| has_several);
            letters.extend(lettered.map(|&(x, y)| (index, x as u16 / 2, y as u16 / 4)));
        }
        dots.draw(canvas);
        for (index, x, y) in letters {
            let style = styles.series(index).bold();
            canvas.put(plot_area.x + x, plot_area.bottom() - 1 - y, letter(index), style);
        }
    }

    fn draw_axes(&self, canvas: &mut Canvas, plot_area: Rect, x_axis: &LogAxis, y_axis: &LogAxis) {
        let styles = canvas.styles;
        let last_row = plot_area.height - 1;
        for row in 0..plot_area.height {
            let y = plot_area.y + row;
            let is_labelled = row == last_row || (row % 3 == 0 && row + 1 != last_row) || row == 0;
            let tick = if is_labelled { '┤' } else { '│' };
            canvas.put(plot_area.x - 1, y, tick, styles.style(StyleRole::Border));
            if is_labelled {
                let value = y_axis.exponent_at(1.0 - f64::from(row) / f64::from(last_row)).exp2();
                // The whole word is too wide for the labels.
                let label = self.plot.y.text(value).replace("FLOPS", "F/s");
                let label = Line::from(styles.span(StyleRole::Dim, label));
                let area = Rect::new(plot_area.x - 1 - Self::LABEL_WIDTH, y, Self::LABEL_WIDTH, 1);
                canvas.line(area, label.right_aligned());
            }
        }
        let mut free_until = plot_area.right() + 2;
        for exponent in (x_axis.low.ceil() as i32..=x_axis.high.floor() as i32).rev() {
            let value = f64::from(exponent).exp2();
            let label = Line::from(styles.span(StyleRole::Dim, self.plot.x.label(value)));
            let centre = plot_area.x + x_axis.position(value, plot_area.width.into()) as u16;
            let last_start = plot_area.right().saturating_sub(width(&label));
            let start = centre.saturating_sub(width(&label) / 2).min(last_start);
            if start + width(&label) + 2 <= free_until {
                canvas.line(Rect::new(start, plot_area.bottom(), width(&label), 1), label);
                free_until = start;
            }
        }
    }

    fn legend(&self, canvas: &Canvas, room: u16) -> Vec<Line<'static>> {
        let styles = canvas.styles;
        let entry = |(index, curve): (usize, &PlotCurve)| {
            let role = if curve.name == self.selected { StyleRole::Title } else { StyleRole::Dim };
            let letter = Span::styled(letter(index).to_string(), styles.series(index).bold());
            Line::from_iter([letter, styles.span(role, format!(" {}", curve.name))])
        };
        prose::flow(self.plot.curves.iter().enumerate().map(entry), room)
    }
}

fn letter(index: usize) -> char {
    char::from(b'a' + (index % 26) as u8)
}
