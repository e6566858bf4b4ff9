//! The Limits tab. How near a kernel is to the device's peaks: meters, and the roofline.

use super::state::SharedReplay;
use super::text_box;
use crate::model::Unit;
use crate::replay::{Report, sections};
use crate::report::{Plot, PlotCurve, XAxis};
use crate::ui::prelude::*;
use crate::ui::widgets::plot;

/// From here two boxes stand side by side.
pub const WIDE: u16 = 110;
const MIN_PLOT_HEIGHT: u16 = 10;
const LABEL_WIDTH: u16 = 18;
const MOST_UNITS: usize = 5;

pub struct LimitsPage {
    replay: SharedReplay,
    evidence: TextView,
    buffers: TextView,
}

pub fn open(replay: &SharedReplay) -> Box<dyn ScreenPage> {
    Box::new(LimitsPage::new(replay))
}

impl LimitsPage {
    pub fn new(replay: &SharedReplay) -> Self {
        Self {
            replay: replay.clone(),
            evidence: text_box::new(replay, sections::evidence),
            buffers: text_box::new(replay, sections::buffers),
        }
    }
}

impl ScreenPage for LimitsPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.evidence, &mut self.buffers]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(report) = self.replay.report_or_note(canvas, area) else { return };
        if report.evidence.is_none() {
            return prose::note(canvas, area, &report.verdict.reason);
        }
        let [text, chart] = if area.width >= WIDE {
            layout::split(area, 50)
        } else {
            let room = area.height.saturating_sub(MIN_PLOT_HEIGHT).max(area.height / 2);
            layout::cut(area, self.evidence.height(area.width).min(room))
        };
        let [upper, spare] = layout::cut(text, self.evidence.height(text.width));
        let [meters, rest] = layout::cut(spare, meters_height(&report, spare.height));
        self.evidence.draw(canvas, upper, Border::new(StyleRole::DevicesBorder, "Evidence"));
        draw_meters(canvas, meters, &report);
        if rest.height >= 4 && !report.buffers.is_empty() {
            let [rest, _] = layout::cut(rest, self.buffers.height(rest.width));
            self.buffers.draw(canvas, rest, Border::new(StyleRole::BuffersBorder, "Buffers"));
        }
        draw_roofline(canvas, chart, &report);
    }
}

fn meters(report: &Report) -> Vec<(&'static str, f64)> {
    let Some(evidence) = &report.evidence else { return Vec::new() };
    let one_pass =
        evidence.peaks.bytes_per_second.map(|peak| evidence.single_pass_rates()[0] / peak);
    let one_pass = one_pass.filter(|_| evidence.can_touch_all() && evidence.units.is_empty());
    let occupancy = evidence.counters.map(|counters| ("occupancy", counters.occupancy_fraction));
    let busiest =
        evidence.units.iter().take(MOST_UNITS).map(|used| (used.unit.label(), used.fraction));
    one_pass.map(|share| ("one pass", share)).into_iter().chain(busiest).chain(occupancy).collect()
}

/// 0 unless there are meters and they all fit.
fn meters_height(report: &Report, spare: u16) -> u16 {
    Some(meters(report).len() as u16 + 2)
        .filter(|&height| height > 2 && height <= spare)
        .unwrap_or(0)
}

fn draw_meters(canvas: &mut Canvas, area: Rect, report: &Report) {
    let (styles, inside) = (
        canvas.styles,
        Border::new(StyleRole::TransfersBorder, "Share of the peak").draw(canvas, area),
    );
    let line = |(name, fraction)| {
        let mut line =
            Line::from(styles.span(StyleRole::Dim, format!("{name:0$}", LABEL_WIDTH.into())));
        line.extend(bars::percent_meter(
            styles,
            Some(fraction),
            inside.width.saturating_sub(LABEL_WIDTH),
        ));
        line
    };
    canvas.lines(inside, meters(report).into_iter().map(line));
}

fn draw_roofline(canvas: &mut Canvas, area: Rect, report: &Report) {
    let border = Border::new(StyleRole::BenchBorder, "Roofline").top_right("by FLOP per byte");
    let inside = border.draw(canvas, area);
    let Some(evidence) = &report.evidence else { return };
    let Some(((name, roof, _), slope)) = evidence.flops().zip(evidence.peaks.bytes_per_second)
    else {
        return prose::note(canvas, inside, "The device's peaks could not be measured.");
    };
    let (ridge, rate) = (roof / slope, evidence.single_pass_rates()[0]);
    let (name_of_kernel, points) = match evidence.roofline_point() {
        Some(point) => ("this kernel", vec![point]),
        // Its bytes a second are bounded and its operations are not, which leaves a diagonal.
        None if rate > 0.0 && evidence.can_touch_all() => (
            "this kernel is somewhere on this line",
            vec![(ridge / 64.0, ridge / 64.0 * rate), (roof / rate, roof)],
        ),
        None => ("this kernel's place is unknown", Vec::new()),
    };
    let first = points.first().map_or(ridge, |&(intensity, _)| intensity).min(ridge / 64.0);
    let last = points.last().map_or(ridge, |(intensity, _)| intensity * 2.0).max(ridge * 8.0);
    let outline = vec![(first, first * slope), (ridge, roof), (last, roof)];
    let curve = |name: String, points: Vec<(f64, f64)>| {
        let points =
            points.into_iter().map(|(intensity, flops)| (intensity, flops / 1e9)).collect();
        PlotCurve { name, points, marks: None }
    };
    let curves = vec![
        curve(format!("memory and {name} peaks"), outline),
        curve(name_of_kernel.into(), points),
    ];
    let roofline =
        Plot { x: XAxis::OperationsPerByte, y: Unit::Gflops, is_from_zero: false, curves };
    plot::draw(canvas, inside, roofline, name_of_kernel);
}
