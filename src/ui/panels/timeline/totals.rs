//! The count and total time of each command in the visible part of a lane.

use std::cmp::Reverse;
use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span as Text};
use rustc_hash::FxHashMap;

use super::labels::{lane_name, span_style};
use crate::model::{Lane, Nanos, Span, SpanKind};
use crate::ui::canvas::Canvas;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::units;

const MIN_WIDTH: u16 = 28;
/// A narrower box leaves out the counts.
const WIDTH_FOR_COUNTS: u16 = 46;

pub fn draw(canvas: &mut Canvas, area: Rect, lane: &Lane, Range { start, end }: Range<Nanos>) {
    let styles = canvas.styles;
    let inside = Border::new(StyleRole::TimelineBorder, "In view")
        .summary(lane_name(lane))
        .draw(canvas, area);
    if inside.width < MIN_WIDTH {
        return;
    }
    let mut totals = FxHashMap::<_, (&Span, u64, Nanos)>::default();
    for span in lane.spans.iter().filter(|span| span.end_ns >= start && span.start_ns <= end) {
        let name = if span.kind == SpanKind::Untimed { "not timed" } else { &span.name };
        let (_, count, time) = totals.entry((name, span.variant)).or_insert((span, 0, 0));
        *count = count.saturating_add(span.commands);
        *time = time.saturating_add(span.end_ns.min(end).saturating_sub(span.start_ns.max(start)));
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_unstable_by_key(|&(name, (.., time))| (Reverse(time), name));
    for (row, ((name, variant), (span, count, time))) in inside.rows().zip(totals) {
        let share = units::percent(time as f64 / (end - start) as f64);
        let count = Some(format!("{:>9}×", units::grouped(count)))
            .filter(|_| row.width >= WIDTH_FOR_COUNTS);
        let figures =
            format!("{}{:>10}{share:>7}", count.unwrap_or_default(), units::duration(time));
        let room = row.width.saturating_sub(figures.chars().count() as u16);
        canvas.line(row, Line::from(styles.span(StyleRole::Text, figures)).right_aligned());
        let (texture, style) = span_style(styles, span);
        let name = Line::from_iter([
            Text::styled(format!("{texture} "), style),
            variant.label(name).into(),
        ]);
        canvas.line(Rect { width: room, ..row }, name);
    }
}
