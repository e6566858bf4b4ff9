//! A plot in the theme's colours, with a legend.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::prose;
use crate::report::Plot;
use crate::report::text_plot::{self, Ink};
use crate::ui::canvas::Canvas;
use crate::ui::styles::StyleRole;

/// Each of several curves has a letter as well as a colour, in the legend and on the curve.
pub fn draw(canvas: &mut Canvas, area: Rect, mut plot: Plot, selected: &str) {
    let (styles, has_several) = (canvas.styles, plot.curves.len() > 1);
    if plot.curves.iter().all(|curve| curve.points.is_empty()) {
        return prose::note(canvas, area, "nothing to plot");
    }
    let mut entries = Vec::new();
    for (index, (curve, letter)) in plot.curves.iter_mut().zip(('a'..='z').cycle()).enumerate() {
        // Curves often end together, so each is lettered at a different point.
        let lettered = curve.points.iter().rev().cycle().nth(index).filter(|_| has_several);
        curve.marks = lettered.map(|&point| (letter, vec![point]));
        let role = if curve.name == selected { StyleRole::Title } else { StyleRole::Dim };
        let letter = Span::styled(letter.to_string(), styles.series(index).bold());
        entries.push(Line::from_iter([letter, styles.span(role, format!(" {}", curve.name))]));
    }
    let legend = if has_several { prose::flow(entries, area.width) } else { Vec::new() };
    let size = [area.width.into(), usize::from(area.height).saturating_sub(legend.len())];
    let Some(grid) = text_plot::grid(&plot, size, selected) else {
        return prose::note(canvas, area, "no room for the plot");
    };
    let span = |(symbol, ink): (char, Ink)| match ink {
        Ink::Axis => styles.span(StyleRole::Border, symbol.to_string()),
        Ink::Label => styles.span(StyleRole::Dim, symbol.to_string()),
        Ink::Curve(index) => Span::styled(symbol.to_string(), styles.series(index)),
    };
    let rows = grid.into_iter().map(|row| Line::from_iter(row.into_iter().map(span)));
    canvas.lines(area, rows.chain(legend));
}
