//! Meters and sparklines: charts of one row.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::ui::styles::{GradientRole, StyleRole, Styles};
use crate::units;

pub const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// `fraction` of `steps`, rounded. Any positive fraction gets at least one step.
pub fn steps(fraction: f64, steps: usize) -> usize {
    let rounded = (fraction * steps as f64).round() as usize;
    rounded.max(usize::from(fraction > 0.0)).min(steps)
}

/// A bar that runs through the theme's gradient.
pub fn meter(
    styles: &Styles,
    gradient: GradientRole,
    fraction: Option<f64>,
    width: u16,
) -> Line<'static> {
    let Some(fraction) = fraction else { return " ".repeat(width.into()).into() };
    bar(styles, fraction, width, |along| styles.gradient(gradient, along))
}

pub fn plain_meter(styles: &Styles, role: StyleRole, fraction: f64, width: u16) -> Line<'static> {
    bar(styles, fraction, width, |_| styles.style(role))
}

fn bar(styles: &Styles, fraction: f64, width: u16, style: impl Fn(f64) -> Style) -> Line<'static> {
    let width = usize::from(width);
    let halves = steps(fraction, width * 2);
    let cell = |index: usize| match halves.saturating_sub(index * 2) {
        0 => styles.span(StyleRole::Track, "·"),
        filled => Span::styled(
            if filled == 1 { "▪" } else { "■" },
            style((index as f64 + 0.5) / width as f64),
        ),
    };
    (0..width).map(cell).collect()
}

/// A meter, and the figure right-aligned in the last `figure_width` columns.
pub fn meter_with(
    styles: &Styles,
    gradient: GradientRole,
    fraction: Option<f64>,
    figure: &str,
    figure_width: u16,
    width: u16,
) -> Line<'static> {
    let mut line = meter(styles, gradient, fraction, width.saturating_sub(figure_width + 1));
    line.push_span(
        styles.span(StyleRole::Text, format!(" {figure:>0$}", usize::from(figure_width))),
    );
    line
}

pub fn percent_meter(styles: &Styles, fraction: Option<f64>, width: u16) -> Line<'static> {
    meter_with(
        styles,
        GradientRole::Load,
        fraction,
        &units::or_unknown(fraction, units::percent),
        5,
        width,
    )
}

/// A column for each value, scaled to the largest. Unknown is blank and zero is a faint floor.
pub fn sparkline(styles: &Styles, values: &[Option<f64>]) -> Line<'static> {
    let top = values.iter().flatten().copied().fold(0.0, f64::max);
    let column = |value: &Option<f64>| match *value {
        None => Span::raw(" "),
        Some(value) if value <= 0.0 => styles.span(StyleRole::Track, "▁"),
        // Seven eighths at most, so that rows do not run into each other.
        Some(value) => Span::styled(
            HEIGHTS[steps(value / top, 7)].to_string(),
            styles.gradient(GradientRole::Latency, value / top * 0.6),
        ),
    };
    values.iter().map(column).collect()
}

/// At most `width` of the values, evenly spaced and with both ends.
pub fn downsample(values: &[Option<f64>], width: u16) -> Vec<Option<f64>> {
    let count = values.len().min(width.into());
    (0..count).map(|index| values[index * (values.len() - 1) / (count - 1).max(1)]).collect()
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
