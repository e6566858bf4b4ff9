//! The empty kernel's round trip, and the phases of any command.

use crate::model::{DeviceId, Distribution, Nanos, Phases, WorkerState};
use crate::report::device::worker_state;
use crate::ui::prelude::*;
use crate::ui::widgets::histogram;
use crate::ui::widgets::history::HistoryChart;

/// Each phase has a texture as well as a colour.
const PHASES: [(&str, StyleRole, &str); 4] = [
    ("queued", StyleRole::Queued, "░"),
    ("submitted", StyleRole::Submitted, "▒"),
    ("running", StyleRole::Running, "█"),
    ("wake", StyleRole::Wake, "▓"),
];

pub fn chart(snapshot: &Snapshot, device: DeviceId) -> HistoryChart<'_> {
    let series = snapshot.worker(device).map(|worker| &worker.round_trip_ns);
    HistoryChart {
        series,
        limit: None,
        gradient: GradientRole::Latency,
        format: |ns| units::duration(ns as Nanos),
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, device: DeviceId) {
    let (styles, snapshot) = (canvas.styles, canvas.snapshot);
    let border = Border::new(StyleRole::BenchBorder, "Empty-kernel latency").hotkey(6);
    let Some(worker) = snapshot.worker(device) else { return };
    let (tone, state) = worker_state(snapshot, device);
    let border = border.summary(device.to_string());
    let border = match worker.state {
        WorkerState::Sampling => {
            border.bottom_right(units::plural(worker.round_trips.weight(), "launch", "launches"))
        }
        _ => border.bottom_left(styles.span(tone.into(), state)),
    };
    let inside = border.draw(canvas, area);
    let phases = medians(&worker.phases, worker.round_trips.median());
    let legend = legend(styles, &phases, inside.width);
    let [figures, legend_area, bar, history] = layout::stack(
        inside,
        [
            HeightRequest::exactly(1),
            HeightRequest::between(1, legend.len() as u16),
            HeightRequest::exactly(1),
            HeightRequest::exactly(1).growing(1),
        ],
    );
    let [figures, history, bar, legend_area] =
        layout::reorder(inside, [figures, history, bar, legend_area]);
    draw_figures(canvas, figures, &worker.round_trips);
    chart(snapshot, device).draw(canvas, history);
    canvas.line(bar, stacked_bar(styles, &phases, bar.width));
    canvas.lines(legend_area, legend);
}

fn draw_figures(canvas: &mut Canvas, row: Rect, round_trips: &Distribution) {
    let styles = canvas.styles;
    let mut line = Line::default();
    for (name, fraction) in [("p50", 0.5), ("p99", 0.99)] {
        let figure = units::or_unknown(round_trips.quantile(fraction), units::duration);
        line.extend([
            styles.span(StyleRole::Dim, name),
            styles.span(StyleRole::Title, format!(" {figure:<8} ")),
        ]);
    }
    let room = row.width.saturating_sub(line.width() as u16).min(40);
    canvas.line(row, line);
    canvas.line(row, histogram::sparkline(styles, round_trips, room).right_aligned());
}

/// The median of each of [`PHASES`]. The wake phase is the round trip minus the other three.
fn medians(phases: &Phases, round_trip: Option<Nanos>) -> [Option<Nanos>; 4] {
    let [queued, submitted, running] = in_order(phases).map(Distribution::median);
    let on_device = || queued?.checked_add(submitted?)?.checked_add(running?);
    let wake = round_trip.zip(on_device()).and_then(|(whole, part)| whole.checked_sub(part));
    [queued, submitted, running, wake]
}

fn in_order(phases: &Phases) -> [&Distribution; 3] {
    [&phases.queued, &phases.submitted, &phases.running]
}

fn stacked_bar(styles: &Styles, medians: &[Option<Nanos>], width: u16) -> Line<'static> {
    let whole = medians.iter().flatten().map(|&time| time as f64).sum::<f64>().max(1.0);
    let (mut elapsed, mut drawn) = (0.0, 0);
    let part = |(median, (_, role, texture)): (&Option<Nanos>, (&str, StyleRole, &str))| {
        elapsed += median.unwrap_or(0) as f64;
        let end = bars::steps(elapsed / whole, width.into());
        styles.span(role, texture.repeat(end - std::mem::replace(&mut drawn, end)))
    };
    medians.iter().zip(PHASES).map(part).collect()
}

fn legend(styles: &Styles, medians: &[Option<Nanos>; 4], width: u16) -> Vec<Line<'static>> {
    let entry =
        |(median, (name, role, texture)): (&Option<Nanos>, (&str, StyleRole, &'static str))| {
            let figure =
                units::estimate(units::or_unknown(*median, units::duration), name == "wake");
            let name = styles.span(StyleRole::Dim, format!(" {name} "));
            Line::from_iter([
                styles.span(role, texture),
                name,
                styles.span(StyleRole::Text, figure),
            ])
        };
    prose::flow(medians.iter().zip(PHASES).map(entry), width)
}

/// A command's phases as a bar and a small table.
pub fn draw_phases(canvas: &mut Canvas, area: Rect, phases: &Phases) {
    let styles = canvas.styles;
    let inside = Border::new(StyleRole::KernelsBorder, "Phases").draw(canvas, area);
    let spark_width = inside.width.saturating_sub(31).min(40);
    let header = format!("{:11}{:>9}{:>9}", "", "P50", "P99");
    let mut lines = vec![Line::from(styles.span(StyleRole::Header, header))];
    for (phase, (name, role, texture)) in in_order(phases).into_iter().zip(PHASES) {
        let [p50, p99] = [0.5, 0.99]
            .map(|fraction| units::or_unknown(phase.quantile(fraction), units::duration));
        let figures = styles.span(StyleRole::Text, format!(" {name:9}{p50:>9}{p99:>9}"));
        let mut line = Line::from_iter([styles.span(role, texture), figures]);
        if spark_width >= 6 {
            line.push_span("  ");
            line.extend(histogram::sparkline(styles, phase, spark_width));
        }
        lines.push(line);
    }
    lines.extend((inside.height > 5).then(Line::default));
    lines.push(stacked_bar(styles, &medians(phases, None), inside.width));
    canvas.lines(inside, lines);
}
