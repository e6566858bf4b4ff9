//! The Summary tab: the verdict, the result and the launch, and on a wide screen the limits.

use super::limits::{self, LimitsPage};
use super::state::SharedReplay;
use super::text_box;
use crate::replay::Report;
use crate::replay::sections;
use crate::report::Document;
use crate::ui::prelude::*;

/// One row and its border.
const MIN_BOX_HEIGHT: u16 = 3;

struct SummaryPage {
    replay: SharedReplay,
    verdict: TextView,
    result: TextView,
    launch: TextView,
    limits: LimitsPage,
}

pub fn open(replay: &SharedReplay) -> Box<dyn ScreenPage> {
    Box::new(SummaryPage {
        replay: replay.clone(),
        verdict: text_box::new(replay, sections::verdict),
        result: text_box::new(replay, result),
        launch: text_box::new(replay, sections::launch),
        limits: LimitsPage::new(replay),
    })
}

pub fn result(report: &Report) -> Document {
    let history = (report.history.len() > 1).then(|| sections::history(report));
    [sections::result(report), sections::faults(report)].into_iter().chain(history).collect()
}

impl ScreenPage for SummaryPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let mut lists: Vec<&mut dyn List> = vec![&mut self.result, &mut self.launch];
        lists.extend(self.limits.lists());
        lists.push(&mut self.verdict);
        lists
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(report) = self.replay.report_or_note(canvas, area) else { return };
        let has_verdict = report.evidence.is_some();
        let has_limits = has_verdict && area.width >= limits::WIDE;
        let [text, limits] = layout::split(area, if has_limits { 50 } else { 100 });
        let verdict_height = self.verdict.height(text.width).min(text.height / 2);
        let [verdict, rest] = layout::cut(text, if has_verdict { verdict_height } else { 0 });
        let room = rest.height.saturating_sub(MIN_BOX_HEIGHT).max(MIN_BOX_HEIGHT);
        let [result, rest] = layout::cut(rest, self.result.height(text.width).min(room));
        let [launch, _] = layout::cut(rest, self.launch.height(text.width));
        self.verdict.draw(canvas, verdict, verdict_border(canvas.styles, &report));
        self.result.draw(canvas, result, Border::new(StyleRole::KernelsBorder, "Result"));
        self.launch.draw(canvas, launch, Border::new(StyleRole::BuffersBorder, "Launch"));
        if has_limits {
            self.limits.draw(canvas, limits);
        }
    }
}

pub fn verdict_border(styles: &Styles, report: &Report) -> Border {
    let border = Border::new(StyleRole::FindingsBorder, report.verdict.title());
    let Some(fraction) = report.verdict.peak_fraction else { return border };
    let mut meter = bars::percent_meter(styles, Some(fraction), 26);
    meter.push_span(styles.span(StyleRole::Dim, " of the peak"));
    border.summary(meter)
}
