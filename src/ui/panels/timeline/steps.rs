//! The Steps view: a step's time and spread, its commands in order, and the slowest steps.

use ratatui::text::Span as Text;

use super::palette::Palette;
use super::step_tables::{CommandList, LoopList, SlowestList};
use crate::model::Loop;
use crate::report::steps::time;
use crate::ui::panels::common::WIDE;
use crate::ui::prelude::*;
use crate::ui::widgets::histogram;

const LABEL_WIDTH: usize = 11;
const SUMMARY_HEIGHT: u16 = 8;

#[derive(Default)]
struct StepsPage {
    loops: TableView<LoopList>,
    commands: TableView<CommandList>,
    slowest: TableView<SlowestList>,
}

pub fn open(palette: Palette) -> Box<dyn ScreenPage> {
    let mut page = Box::<StepsPage>::default();
    page.commands.source.palette = palette;
    page
}

impl StepsPage {
    /// Makes the other tables follow the selected loop.
    fn follow(&mut self, found: &Loop, snapshot: &Snapshot) {
        if self.slowest.source.found != *found {
            self.commands.source.show(found);
            self.slowest.source.found.clone_from(found);
            self.commands.refresh(snapshot);
            self.slowest.refresh(snapshot);
        }
    }
}

impl ScreenPage for StepsPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.commands, &mut self.slowest, &mut self.loops]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let border = |title| Border::new(StyleRole::TimelineBorder, title);
        let Some(row) = self.loops.selected(canvas.snapshot).cloned() else {
            return self.loops.draw(canvas, area, border("Steps"));
        };
        self.follow(&row.found, canvas.snapshot);
        let is_wide = area.width >= WIDE;
        let slowest = HeightRequest::between(4, self.slowest.height().min(area.height / 4));
        let [summary, loops, commands, below] = layout::stack(
            area,
            [
                HeightRequest::exactly(SUMMARY_HEIGHT),
                HeightRequest::between(4, self.loops.height().min(7))
                    .only_if(self.loops.source.are_several()),
                HeightRequest::between(5, self.commands.height()).growing(1),
                slowest.only_if(!is_wide),
            ],
        );
        let [summary, spread] = layout::split(summary, if is_wide { 58 } else { 65 });
        let title = border("Steps").top_right(&row.owner);
        draw_summary(canvas, summary, title, &row.found);
        let inside = border("Spread").draw(canvas, spread);
        histogram::draw(canvas, inside, &row.found.durations, None);
        self.loops.draw(canvas, loops, border("Phases"));
        let [commands, beside] = layout::split(commands, if is_wide { 58 } else { 100 });
        self.commands.draw(
            canvas,
            commands,
            border("In order").summary(format!("from {}", row.found.marker_text())),
        );
        self.slowest.draw(canvas, if is_wide { beside } else { below }, border("Slowest steps"));
    }
}

fn draw_summary(canvas: &mut Canvas, area: Rect, border: Border, found: &Loop) {
    let styles = canvas.styles;
    let inside = border.summary(units::grouped(found.steps)).draw(canvas, area);
    let room = inside.width.saturating_sub(LABEL_WIDTH as u16);
    let field = |label: &str, value: Line<'static>| {
        let label = styles.span(StyleRole::Dim, format!("{label:LABEL_WIDTH$}"));
        Line::from_iter([label].into_iter().chain(value.spans))
    };
    let usual = found.usual();
    let part = |role, total: u64| {
        let share = total as f64 / usual.total_ns.max(1) as f64;
        let each = time(found, Some((share * found.step_ns as f64) as u64));
        let mut line = Line::from(format!("{each:>8} {:>4} ", units::percent(share)));
        line.extend(bars::plain_meter(styles, role, share, room.saturating_sub(15)));
        line
    };
    let on_device = |role, total| match found.has_device_times() {
        true => part(role, total),
        false => format!("{:>8}", units::UNKNOWN).into(),
    };
    let [mean, p99] = [Some(found.per_step(found.total_ns) as u64), found.durations.quantile(0.99)];
    let spread = format!(" mean {} p99 {}", time(found, mean), time(found, p99));
    let typical: [Text; 2] = [
        styles.span(StyleRole::Title, format!("{:>8}", time(found, Some(found.step_ns)))),
        styles.span(StyleRole::Dim, spread),
    ];
    // The slowest block of each column, so that narrowing the chart hides no slow stretch.
    let per_column = found.history_ns.len().div_ceil(room.max(1).into()).max(1);
    let slowest = |blocks: &[u64]| blocks.iter().max().map(|&ns| ns as f64);
    let history: Vec<_> = found.history_ns.chunks(per_column).map(slowest).collect();
    let began = format!("{:>8} into the program", units::duration(found.after_ns));
    canvas.lines(
        inside,
        [
            field("Per step", Line::from_iter(typical)),
            field("Commands", on_device(StyleRole::Running, usual.device_ns)),
            field("Queue idle", on_device(StyleRole::Queued, usual.idle_ns)),
            field("Host waits", part(StyleRole::Wake, usual.waiting_ns)),
            field("Began", began.into()),
            field("Over time", bars::sparkline(styles, &history)),
        ],
    );
}
