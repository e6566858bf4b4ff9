//! Meters and sparklines: charts of one row.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::ui::look::{Look, Role, Shade};
use crate::units;

pub const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// `fraction` of `steps`. What is more than nothing gets at least one step.
pub fn steps(fraction: f64, steps: usize) -> usize {
    let rounded = (fraction * steps as f64).round() as usize;
    rounded.max(usize::from(fraction > 0.0)).min(steps)
}

/// A bar that runs through the theme's gradient.
pub fn meter(look: &Look, shade: Shade, fraction: Option<f64>, width: u16) -> Line<'static> {
    let Some(fraction) = fraction else { return " ".repeat(width.into()).into() };
    bar(look, fraction, width, |along| look.gradient(shade, along))
}

pub fn plain_meter(look: &Look, role: Role, fraction: f64, width: u16) -> Line<'static> {
    bar(look, fraction, width, |_| look.style(role))
}

fn bar(look: &Look, fraction: f64, width: u16, ink: impl Fn(f64) -> Style) -> Line<'static> {
    let width = usize::from(width);
    let halves = steps(fraction, width * 2);
    let cell = |at: usize| match halves.saturating_sub(at * 2) {
        0 => look.ink(Role::Track, "·"),
        filled => {
            Span::styled(if filled == 1 { "▪" } else { "■" }, ink((at as f64 + 0.5) / width as f64))
        }
    };
    (0..width).map(cell).collect()
}

/// A meter, and the figure right-aligned in the last `figure_width` columns.
pub fn meter_with(
    look: &Look,
    shade: Shade,
    fraction: Option<f64>,
    figure: &str,
    figure_width: u16,
    width: u16,
) -> Line<'static> {
    let mut line = meter(look, shade, fraction, width.saturating_sub(figure_width + 1));
    line.push_span(look.ink(Role::Text, format!(" {figure:>0$}", usize::from(figure_width))));
    line
}

pub fn percent_meter(look: &Look, fraction: Option<f64>, width: u16) -> Line<'static> {
    meter_with(look, Shade::Load, fraction, &units::or_unknown(fraction, units::percent), 5, width)
}

/// A column for each value, scaled to the largest. Unknown is blank and zero is a faint floor.
pub fn sparkline(look: &Look, values: &[Option<f64>]) -> Line<'static> {
    let top = values.iter().flatten().copied().fold(0.0, f64::max);
    let column = |value: &Option<f64>| match *value {
        None => Span::raw(" "),
        Some(value) if value <= 0.0 => look.ink(Role::Track, "▁"),
        // Seven eighths at most, so that rows do not run into each other.
        Some(value) => Span::styled(
            HEIGHTS[steps(value / top, 7)].to_string(),
            look.gradient(Shade::Latency, value / top * 0.6),
        ),
    };
    values.iter().map(column).collect()
}

/// At most `width` of the values, evenly spaced and with both ends.
pub fn thinned(values: &[Option<f64>], width: u16) -> Vec<Option<f64>> {
    let count = values.len().min(width.into());
    (0..count).map(|at| values[at * (values.len() - 1) / (count - 1).max(1)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_stay_in_range_and_never_hide_a_small_value() {
        let fractions = [-1.0, 0.0, 1e-9, 0.5, 1.0, 7.0, f64::NAN, f64::INFINITY];
        assert_eq!(fractions.map(|fraction| steps(fraction, 8)), [0, 0, 1, 4, 8, 8, 0, 8]);
    }
}
