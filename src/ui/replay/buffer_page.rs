//! The list of buffers, and a look inside the selected one.

use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use super::charts;
use super::heat_map::{self, HeatMap};
use crate::replay::{BufferReport, Report, Stage, number_text, sections};
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, Motion};
use crate::ui::styles::{StyleRole, Styles};
use crate::ui::widgets::border::{self, Border};
use crate::ui::widgets::prose;
use crate::units;

/// What the heat map and the histogram show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Picture {
    Values(Stage),
    /// Where the captured launch wrote.
    Changes,
    /// Where the replay differs from the capture.
    Differences,
}

#[derive(Default)]
pub struct BufferPage {
    /// `None` until the user chooses: the buffer that says most.
    selected: Option<usize>,
    /// `None` until the user chooses: the latest stage.
    picture: Option<Picture>,
    /// `None` until the user scrolls: the worst difference.
    first_value: Option<usize>,
    list_rows: Rect,
    first_row: usize,
    value_rows: usize,
}

impl Picture {
    fn all_of(buffer: &BufferReport) -> Vec<Self> {
        let (is_changed, differs) = (buffer.changed_bytes > 0, buffer.difference.is_some());
        let all = [
            (Self::Values(Stage::Before), true),
            (Self::Changes, is_changed),
            (Self::Values(Stage::After), is_changed),
            (Self::Values(Stage::Replayed), differs),
            (Self::Differences, differs),
        ];
        all.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Values(Stage::Before) => "before",
            Self::Values(Stage::After) => "after",
            Self::Values(Stage::Replayed) => "replayed",
            Self::Changes => "changes",
            Self::Differences => "differences",
        }
    }

    fn stage(self) -> Stage {
        match self {
            Self::Values(stage) => stage,
            Self::Changes => Stage::After,
            Self::Differences => Stage::Replayed,
        }
    }

    /// The marked indices, their symbol, and what it means.
    fn marks(self, buffer: &BufferReport) -> (&[usize], (char, StyleRole), &'static str) {
        let (marks, symbol, meaning) = match self {
            Self::Values(stage) => (
                buffer.statistics(stage).map(|it| &it.not_finite),
                ('!', StyleRole::Warning),
                "NaN/inf",
            ),
            Self::Changes => (Some(&buffer.changes), ('■', StyleRole::Accent), "written"),
            Self::Differences => {
                (buffer.difference.as_ref().map(|it| &it.marks), ('×', StyleRole::Error), "differs")
            }
        };
        (marks.map_or(&[], |it| &it.indices), symbol, meaning)
    }
}

impl BufferPage {
    fn current<'a>(&self, report: &'a Report) -> Option<(usize, &'a BufferReport, Picture)> {
        let buffers = || report.notable_buffers().enumerate();
        let says_most = || buffers().min_by_key(|(_, it)| (it.matches(), it.changed_bytes == 0));
        let (index, buffer) =
            self.selected.and_then(|index| buffers().nth(index)).or_else(says_most)?;
        let pictures = Picture::all_of(buffer);
        Some((
            index,
            buffer,
            self.picture.filter(|it| pictures.contains(it)).or(pictures.last().copied())?,
        ))
    }

    fn first_value(&self, buffer: &BufferReport) -> usize {
        let first = self.first_value.or(buffer.difference.as_ref().map(|it| it.worst.index));
        first.unwrap_or(0).min(buffer.count().saturating_sub(1))
    }

    pub fn handle(&mut self, action: Action, report: &Report) {
        let Some((index, buffer, picture)) = self.current(report) else { return };
        match action {
            Action::Move(motion @ Motion::Rows(_)) => {
                self.select(motion.apply(index, report.notable_buffers().count() - 1, 1));
            }
            Action::Move(motion) => self.scroll_values(motion, buffer),
            Action::Focus(direction) => {
                let pictures = Picture::all_of(buffer);
                let at = pictures.iter().position(|&it| it == picture).unwrap_or(0);
                self.picture = direction
                    .neighbour(&Vec::from_iter(0..pictures.len()), at)
                    .map(|it| pictures[it]);
            }
            _ => {}
        }
    }

    /// A click, or `rows` of the wheel.
    pub fn point(&mut self, position: Position, rows: isize, report: &Report) {
        match (self.list_rows.contains(position), self.current(report)) {
            (true, _) if rows == 0 => {
                self.select(self.first_row + usize::from(position.y - self.list_rows.y))
            }
            (true, _) => self.handle(Action::Move(Motion::Rows(rows)), report),
            (false, Some((_, buffer, _))) => self.scroll_values(Motion::Rows(rows * 3), buffer),
            (false, None) => {}
        }
    }

    pub fn go_to_next_mark(&mut self, report: &Report) {
        let Some((_, buffer, picture)) = self.current(report) else { return };
        let (marks, now) = (picture.marks(buffer).0, self.first_value(buffer));
        self.first_value = marks
            .iter()
            .find(|&&index| index > now)
            .or(marks.first())
            .copied()
            .or(self.first_value);
    }

    fn select(&mut self, index: usize) {
        (self.selected, self.first_value) = (Some(index), None);
    }

    fn scroll_values(&mut self, motion: Motion, buffer: &BufferReport) {
        let last = buffer.count().saturating_sub(self.value_rows);
        self.first_value = Some(motion.apply(self.first_value(buffer), last, self.value_rows));
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, report: &Report) {
        let Some((index, buffer, picture)) = self.current(report) else {
            let inside = Border::new(StyleRole::BuffersBorder, "Buffers").draw(canvas, area);
            return prose::note(canvas, inside, "The kernel has no buffers.");
        };
        let list_height =
            (report.notable_buffers().count() as u16 + 3).min((area.height / 3).max(4));
        let [list, rest] =
            area.layout(&Layout::vertical([Constraint::Length(list_height), Constraint::Fill(1)]));
        self.draw_list(canvas, list, report, index);
        let values_width = (charts::values_width(buffer) + 4).min(area.width * 3 / 5);
        let [left, values] = rest
            .layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(values_width)]));
        let [map, histogram] =
            left.layout(&Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)]));
        draw_heat_map(canvas, map, buffer, picture);
        let statistics = buffer.statistics(picture.stage());
        let caption =
            if statistics.is_some_and(|it| it.is_histogram_sampled) { "sampled" } else { "" };
        let inside = Border::new(StyleRole::TransfersBorder, "Histogram")
            .top_right(caption)
            .draw(canvas, histogram);
        statistics
            .into_iter()
            .for_each(|statistics| charts::draw_histogram(canvas, inside, statistics));
        let aliases = if buffer.aliases.is_empty() {
            String::new()
        } else {
            format!("shared with {}", buffer.aliases.join(", "))
        };
        let border = Border::new(StyleRole::KernelsBorder, &buffer.name).top_right(units::plural(
            buffer.count() as u64,
            "value",
            "values",
        ));
        let legend =
            buffer.difference.as_ref().map(|_| canvas.styles.span(StyleRole::Error, "× differs"));
        let inside =
            border.bottom_left(Line::from_iter(legend)).bottom_right(aliases).draw(canvas, values);
        self.value_rows = usize::from(inside.height).saturating_sub(1);
        charts::draw_values(canvas, inside, buffer, self.first_value(buffer));
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, report: &Report, selected: usize) {
        let (styles, count) = (canvas.styles, report.notable_buffers().count());
        let inside = Border::new(StyleRole::BuffersBorder, "Buffers").draw(canvas, area);
        let Some(shown) = usize::from(inside.height).checked_sub(1).filter(|&it| it > 0) else {
            return;
        };
        let longest = report.notable_buffers().map(|it| it.name.chars().count()).max().unwrap_or(0);
        let name_width = longest.clamp(4, usize::from(inside.width / 4).max(4));
        let heading = columns(name_width, ["NAME", "TYPE", "SIZE", "CHANGED", "DIFFER"]) + "VALUES";
        canvas.line(inside, styles.span(StyleRole::Header, heading));
        self.first_row = self.first_row.clamp((selected + 1).saturating_sub(shown), selected);
        self.list_rows = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        canvas.lines(
            self.list_rows,
            report
                .notable_buffers()
                .skip(self.first_row)
                .map(|it| list_row(styles, name_width, it)),
        );
        canvas.highlight(Rect {
            y: self.list_rows.y + (selected - self.first_row) as u16,
            height: 1,
            ..inside
        });
        border::scrollbar(canvas, self.list_rows, self.first_row, shown, count);
    }
}

fn columns(name_width: usize, [name, kind, size, changed, differing]: [&str; 5]) -> String {
    format!("{name:name_width$.name_width$}  {kind:8} {size:>9} {changed:>7} {differing:>6}  ")
}

fn list_row(styles: &Styles, name_width: usize, buffer: &BufferReport) -> Line<'static> {
    let changed = units::percent(buffer.changed_bytes as f64 / buffer.bytes.max(1) as f64);
    let compared = buffer
        .contents(Stage::Replayed)
        .map(|_| buffer.difference.as_ref().map_or(0, |it| it.values));
    let differing = units::or_unknown(compared, |values| units::count(values as f64));
    let cells = columns(
        name_width,
        [&buffer.name, &buffer.type_name, &units::bytes(buffer.bytes), &changed, &differing],
    );
    let statistics = [Stage::Replayed, Stage::After, Stage::Before]
        .into_iter()
        .find_map(|it| buffer.statistics(it));
    let role = match statistics {
        _ if !buffer.matches() => StyleRole::Error,
        Some(it) if it.nans + it.infinities > 0 => StyleRole::Warning,
        _ => StyleRole::Text,
    };
    styles.span(role, cells + &statistics.map(sections::statistics_text).unwrap_or_default()).into()
}

fn draw_heat_map(canvas: &mut Canvas, area: Rect, buffer: &BufferReport, picture: Picture) {
    let (styles, stage, (marks, mark, meaning)) =
        (canvas.styles, picture.stage(), picture.marks(buffer));
    let values = buffer
        .contents(stage)
        .zip(buffer.statistics(stage))
        .filter(|_| matches!(picture, Picture::Values(_)));
    let mut legend = Line::default();
    if let Some((min, max)) = values.and_then(|(_, it)| it.min.zip(it.max)).filter(|it| it.0 < it.1)
    {
        legend.push_span(styles.span(StyleRole::Dim, format!("{} ", number_text(min))));
        legend.extend(heat_map::scale(styles));
        legend.push_span(styles.span(StyleRole::Dim, format!(" {}", number_text(max))));
    }
    let difference = buffer.difference.as_ref().filter(|_| picture == Picture::Differences);
    if difference.is_some() {
        let least = heat_map::least_error(buffer);
        legend.push_span(styles.span(StyleRole::Dim, format!("error {least:e} ")));
        legend.extend(heat_map::error_scale(styles));
        legend.push_span(styles.span(StyleRole::Dim, " 1"));
    } else if !marks.is_empty() {
        // The histogram repeats the range, so that gives way. The border takes 4 columns and the mark 4.
        if legend.width() + meaning.len() + 8 > usize::from(area.width) {
            legend = Line::default();
        }
        let gap = if legend.spans.is_empty() { "" } else { "  " };
        legend.push_span(styles.span(mark.1, format!("{gap}{} {meaning}", mark.0)));
    }
    let name = styles.span(StyleRole::Accent, format!("← {} →", picture.name()));
    let inside = Border::new(StyleRole::TimelineBorder, "Map")
        .summary(name)
        .bottom_left(legend)
        .draw(canvas, area);
    let errors = difference.map_or(&[][..], |it| &it.mark_errors);
    HeatMap { buffer, values, marks, mark, errors }.draw(canvas, inside);
}
