//! The Summary tab: the verdict, the result and the launch, and the limits if there is room.

use ratatui::layout::Rect;

use super::limits::{self, LimitsPage};
use super::state::SharedReplay;
use super::text_box;
use crate::replay::Report;
use crate::replay::sections;
use crate::report::Document;
use crate::ui::canvas::Canvas;
use crate::ui::page::{List, ScreenPage};
use crate::ui::styles::{StyleRole, Styles};
use crate::ui::widgets::border::Border;
use crate::ui::widgets::text_view::TextView;
use crate::ui::widgets::{bars, layout};

struct SummaryPage {
    replay: SharedReplay,
    verdict: TextView,
    result: TextView,
    launch: TextView,
    /// For a narrow screen.
    result_and_launch: TextView,
    limits: LimitsPage,
}

pub fn open(replay: &SharedReplay) -> Box<dyn ScreenPage> {
    Box::new(SummaryPage {
        replay: replay.clone(),
        verdict: text_box::new(replay, sections::verdict),
        result: text_box::new(replay, result),
        launch: text_box::new(replay, sections::launch),
        result_and_launch: text_box::new(replay, |report| {
            Document::from_iter([result(report), sections::launch(report)])
        }),
        limits: LimitsPage::new(replay),
    })
}

fn result(report: &Report) -> Document {
    let history = (report.history.len() > 1).then(|| sections::history(report));
    [sections::result(report), sections::faults(report)].into_iter().chain(history).collect()
}

impl ScreenPage for SummaryPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let Self { result_and_launch, result, launch, verdict, limits, .. } = self;
        let mut lists: Vec<&mut dyn List> = vec![result_and_launch, result, launch];
        lists.extend(limits.lists());
        lists.push(verdict);
        lists
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(report) = self.replay.report_or_note(canvas, area) else { return };
        let (has_verdict, is_wide) = (report.evidence.is_some(), area.width >= limits::WIDE);
        let verdict_height = self.verdict.height(area.width).min(area.height / 2);
        let [top, rest] = layout::cut(area, if has_verdict { verdict_height } else { 0 });
        self.verdict.draw(canvas, top, verdict_border(canvas.styles, &report));
        let needed = match is_wide {
            true => self.result.height(area.width / 2).max(self.launch.height(area.width / 2)),
            false => self.result_and_launch.height(area.width),
        };
        let [middle, bottom] = layout::cut(rest, needed);
        let border = Border::new(StyleRole::KernelsBorder, "Result");
        if is_wide {
            let [left, right] = layout::split(middle, 50);
            self.result.draw(canvas, left, border);
            self.launch.draw(canvas, right, Border::new(StyleRole::BuffersBorder, "Launch"));
        } else {
            self.result_and_launch.draw(canvas, middle, border);
        }
        if has_verdict && bottom.height >= limits::MIN_HEIGHT {
            self.limits.draw(canvas, bottom);
        }
    }
}

fn verdict_border(styles: &Styles, report: &Report) -> Border {
    let border = Border::new(StyleRole::FindingsBorder, report.verdict.title());
    let Some(fraction) = report.verdict.peak_fraction else { return border };
    let mut meter = bars::percent_meter(styles, Some(fraction), 26);
    meter.push_span(styles.span(StyleRole::Dim, " of the peak"));
    border.summary(meter)
}
