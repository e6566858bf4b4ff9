//! Draws the lanes under their clock.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span as Text};

use super::labels::{lane_name, span_style, span_title};
use super::strip::{self, Scale};
use super::view::View;
use crate::model::{Lane, Nanos, Snapshot, Span, SpanKind};
use crate::ui::canvas::{Canvas, width};
use crate::ui::look::{Look, Role};
use crate::ui::panels::common::how_to_trace;
use crate::ui::widgets::frame::{self, Frame};
use crate::ui::widgets::{bars, prose};
use crate::units;

/// A lane's bars and the row of names below them take at most this many rows.
const TALLEST_LANE: u16 = 5;
/// The frame and the clock.
const AROUND_LANES: u16 = 3;
const TICK_SPACING: u16 = 12;
/// A name is left out sooner than cut to less than this.
const SHORTEST_NAME: usize = 8;

/// The rows that the box would like, with up to `each` for a lane and `most` in all.
pub fn height(lanes: usize, each: u16, most: u16) -> u16 {
    let (lanes, room) = (lanes.clamp(1, 1000) as u16, most.saturating_sub(AROUND_LANES));
    let each = each.min(room / lanes).clamp(2, TALLEST_LANE);
    lanes.min(room / each).max(1) * each + AROUND_LANES
}

pub fn draw(view: &mut View, canvas: &mut Canvas, area: Rect, mut frame: Frame) {
    let (look, snapshot) = (canvas.look, canvas.snapshot);
    let range = view.range(snapshot);
    if let Some(lane) = view.lane(snapshot) {
        let owner = view.owners.label(lane.process);
        let state = if view.is_following() { "newest" } else { "held" };
        frame = (frame.summary(owner.to_owned()).footnote(legend(look)))
            .corner(format!("{state} {}", units::duration(range.end - range.start)));
    }
    let inside = frame.draw_for(&mut view.pane, canvas, area);
    view.shown.clear();
    if view.listed.is_empty() {
        return match view.pane.filter.is_empty() {
            true => prose::note_with_advice(
                canvas,
                inside,
                "No command was recorded.",
                how_to_trace(snapshot),
            ),
            false => prose::note(canvas, inside, "Nothing matches. Esc clears the filter."),
        };
    }
    if inside.height < 2 {
        return;
    }
    let labels = (inside.width / 12).clamp(8, 20);
    let field = Rect { x: inside.x + labels + 1, width: inside.width - labels - 1, ..inside };
    let scale = Scale { range, columns: field.width.into() };
    let origin = view.lane(snapshot).and_then(|lane| snapshot.process(lane.process));
    draw_clock(canvas, inside, field, &scale, origin.map_or(0, |process| process.started_ns));

    let owner_of = |&at: &usize| view.lanes(snapshot)[at].process;
    let has_several_owners = view.listed.first().map(owner_of) != view.listed.last().map(owner_of);
    let body = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
    let each = (usize::from(body.height) / view.listed.len()).clamp(2, TALLEST_LANE.into()) as u16;
    let count = usize::from(body.height / each).max(1);
    view.offset = view.offset.clamp((view.cursor + 1).saturating_sub(count), view.cursor);
    for (place, y) in
        (view.offset..view.listed.len()).take(count).zip((body.y..).step_by(each.into()))
    {
        let lane = &view.lanes(snapshot)[view.listed[place]];
        let rows = Rect { y, height: each, ..field }.intersection(body);
        let is_selected = place == view.cursor && view.pane.is_focused;
        let label = Rect { x: inside.x, width: labels, ..rows };
        let owner = has_several_owners.then(|| view.owners.label(lane.process));
        draw_label(canvas, label, lane, owner, is_selected);
        let selected = view.selected(snapshot).filter(|_| is_selected).map(|at| &lane.spans[at]);
        draw_lane(canvas, rows, lane, &scale, selected);
        view.shown.push((place, rows));
    }
    frame::scrollbar(canvas, body, view.offset, count, view.listed.len());
}

fn legend(look: &Look) -> Line<'static> {
    use SpanKind::{Kernel, Transfer, Untimed, Wait};
    let mut line = Line::default();
    for (kind, word) in
        [(Kernel, "kernel"), (Transfer, "transfer"), (Wait, "wait"), (Untimed, "not timed")]
    {
        let (texture, style) = span_style(look, &Span { kind, ..Span::default() });
        let style = if kind == Kernel { look.style(Role::Text) } else { style };
        line.extend([
            Text::styled(texture.to_string(), style),
            look.ink(Role::Dim, format!(" {word}  ")),
        ]);
    }
    line.extend([look.ink(Role::Dim, "· idle")]);
    line
}

/// The view's start since the program's, and ticks that count on from there.
fn draw_clock(canvas: &mut Canvas, row: Rect, field: Rect, scale: &Scale, origin: Nanos) {
    let (look, Range { start, end }) = (canvas.look, scale.range.clone());
    let since = units::duration(start.abs_diff(origin));
    let since = format!("{}{since}", if start < origin { "-" } else { "" });
    canvas.line(Rect { width: field.x - row.x, ..row }, look.ink(Role::Dim, since));
    (field.x..field.right()).for_each(|x| canvas.put(x, row.y, '─', look.style(Role::Border)));
    let ticks =
        [10, 5, 2].into_iter().find(|ticks| field.width / ticks >= TICK_SPACING).unwrap_or(1);
    for tick in 0..ticks {
        let x = field.x + field.width * tick / ticks;
        canvas.put(x, row.y, '┬', look.style(Role::Border));
        if tick > 0 {
            let time = units::duration((end - start) / u64::from(ticks) * u64::from(tick));
            let place = Rect::new(x + 1, row.y, TICK_SPACING - 1, 1);
            canvas.line(place, look.ink(Role::Dim, format!("+{time}")));
        }
    }
}

fn draw_label(
    canvas: &mut Canvas,
    area: Rect,
    lane: &Lane,
    owner: Option<&str>,
    is_selected: bool,
) {
    let look = canvas.look;
    if is_selected {
        canvas.put(area.x - 1, area.y, '▸', look.style(Role::Accent));
    }
    let name = look.ink(if is_selected { Role::Accent } else { Role::Title }, lane_name(lane));
    let place = lane.device.map(|device| format!("on {device}"));
    let below = [owner.map(String::from), place].into_iter().flatten();
    canvas.lines(
        area,
        [name].into_iter().chain(below.map(|it| look.ink(Role::Dim, it))).map(Line::from),
    );
}

/// The stretch in which a gap is known to be idle. Before it commands have left the window, and
/// after it the timestamps of some may still be on their way.
fn known(lane: &Lane, snapshot: &Snapshot) -> Range<Nanos> {
    let process = snapshot.process(lane.process);
    let (first, last) = (lane.spans.front(), lane.spans.back());
    let born = process.map(|process| process.started_ns).filter(|_| lane.evicted == 0);
    let ended = process.and_then(|process| process.ended_ns);
    let start = born.or(first.map(|span| span.start_ns)).unwrap_or(0);
    start..ended.or(last.map(|span| span.end_ns)).unwrap_or(0)
}

/// Each column is as tall as it was busy. The last row names the spans.
fn draw_lane(canvas: &mut Canvas, area: Rect, lane: &Lane, scale: &Scale, selected: Option<&Span>) {
    let look = canvas.look;
    let bars = Rect { height: (area.height - 1).max(1), ..area };
    let known = known(lane, canvas.snapshot);
    let known = scale.place(known.start) as usize..scale.place(known.end).ceil() as usize;
    let slices = strip::slices(lane, scale);
    for ((column, slice), x) in slices.iter().enumerate().zip(area.x..) {
        let timed = slice.main.map(|(span, _)| span_style(look, span));
        let eighths =
            timed.map_or(0, |_| bars::steps(slice.busy, usize::from(bars.height) * 8).max(1));
        // A texture has no part heights.
        let is_textured = timed.is_some_and(|(texture, _)| texture != '█');
        let eighths = if is_textured && eighths >= 4 { (eighths + 4) / 8 * 8 } else { eighths };
        let estimated_rows =
            ((slice.busy + slice.estimated) * f64::from(bars.height)).round() as usize;
        for (row, y) in (bars.y..bars.bottom()).rev().enumerate() {
            match (timed, eighths.saturating_sub(row * 8)) {
                (Some((texture, style)), 8..) => canvas.put(x, y, texture, style),
                // A short bar with nothing above it would say that the rest was idle.
                _ if slice.has_untimed => {
                    let style = timed.filter(|_| row == 0).map(|(_, style)| style);
                    let texture = if row < estimated_rows { '▒' } else { '░' };
                    canvas.put(x, y, texture, style.unwrap_or(look.style(Role::Dim)));
                }
                (Some((_, style)), part @ 1..) => canvas.put(x, y, bars::HEIGHTS[part], style),
                _ if row == 0 && known.contains(&column) => {
                    canvas.put(x, y, '·', look.style(Role::Dim))
                }
                _ => {}
            }
        }
    }
    if area.height > 1 {
        draw_names(canvas, Rect { y: bars.bottom(), height: 1, ..area }, &slices, scale, selected);
    }
}

fn draw_names(
    canvas: &mut Canvas,
    row: Rect,
    slices: &[strip::Slice],
    scale: &Scale,
    selected: Option<&Span>,
) {
    let look = canvas.look;
    let marked = selected.and_then(|span| mark(canvas, row, span, scale)).unwrap_or_default();
    let name = |slice: &strip::Slice| slice.main.map(|(span, _)| span.name.clone());
    let mut x = row.x;
    for run in slices.chunk_by(|one, next| name(one) == name(next)) {
        let place = Rect { x, width: run.len() as u16, ..row };
        x = place.right();
        let Some((span, _)) = run[0].main else { continue };
        if run.len() > span.name.len().min(SHORTEST_NAME) && !place.intersects(marked) {
            let name = Text::styled(span.name.to_string(), span_style(look, span).1);
            canvas.line(Rect { width: place.width - 1, ..place }, name);
        }
    }
}

/// Points at the selected span, and returns the cells that this took.
fn mark(canvas: &mut Canvas, row: Rect, span: &Span, scale: &Scale) -> Option<Rect> {
    let (look, columns) = (canvas.look, scale.columns_of(span));
    let at = row.x + columns.start.midpoint(columns.clone().next_back()?) as u16;
    let name = Line::from(look.ink(Role::Title, format!(" {} ", span_title(span))));
    let (wanted, before, after) = (width(&name), at - row.x, row.right() - at - 1);
    let place = match after >= wanted.min(before) {
        true => Rect { x: at + 1, width: wanted.min(after), ..row },
        false => Rect { x: at - wanted.min(before), width: wanted.min(before), ..row },
    };
    canvas.line(place, name);
    canvas.put(at, row.y, '▲', look.style(Role::Accent));
    Some(place.union(Rect { x: at, width: 1, ..row }))
}
