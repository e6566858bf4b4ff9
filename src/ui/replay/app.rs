//! The replay screen's state. It turns input into effects, and does no I/O.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use super::buffer_page::BufferPage;
use super::limits;
use super::text_box::TextBox;
use crate::config::Themes;
use crate::model::Snapshot;
use crate::replay::{ReplayCommand, ReplayUpdate, Report, sections};
use crate::ui::ascii;
use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::{self, Action, Motion};
use crate::ui::styles::{StyleRole, Styles};
use crate::ui::widgets::border::Border;
use crate::ui::widgets::{layout, prose};

const TABS: [&str; 4] = ["Summary", "Limits", "Buffers", "Tuning"];
const SUMMARY: usize = 0;
const LIMITS: usize = 1;
const BUFFERS: usize = 2;
const TUNING: usize = 3;
/// From here two boxes stand side by side.
const WIDE: u16 = 110;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplayEffect {
    Command(ReplayCommand),
    Redraw,
    Suspend,
    Quit,
}

pub struct ReplayApp {
    pub report: Option<Arc<Report>>,
    themes: Themes,
    is_ascii: bool,
    tab: usize,
    /// What the session is doing. `None` while it waits.
    work: Option<String>,
    /// It stays until the next key.
    refusal: Option<String>,
    verdict: TextBox,
    result: TextBox,
    launch: TextBox,
    /// The result and the launch together, for a narrow screen.
    summary: TextBox,
    evidence: TextBox,
    buffer_summary: TextBox,
    tuning: TextBox,
    buffers: BufferPage,
    /// The clickable areas, and the key that each stands for.
    buttons: Vec<(Rect, KeyCode)>,
}

impl ReplayApp {
    pub fn new(themes: Themes, is_ascii: bool, opens_tuning: bool) -> Self {
        Self {
            report: None,
            refusal: themes.problems().first().map(|why| format!("A theme was left out: {why}")),
            themes,
            is_ascii,
            tab: if opens_tuning { TUNING } else { SUMMARY },
            work: None,
            verdict: TextBox::default(),
            result: TextBox::default(),
            launch: TextBox::default(),
            summary: TextBox::default(),
            evidence: TextBox::default(),
            buffer_summary: TextBox::default(),
            tuning: TextBox::default(),
            buffers: BufferPage::default(),
            buttons: Vec::new(),
        }
    }

    /// Fails if the session has.
    pub fn update(&mut self, update: ReplayUpdate) -> anyhow::Result<()> {
        match update {
            ReplayUpdate::Working(work) => self.work = Some(work),
            ReplayUpdate::Refused(why) => self.refusal = Some(why),
            ReplayUpdate::Failed(error) => return Err(error),
            ReplayUpdate::Answered(report) | ReplayUpdate::Progressed(report) => self.show(report),
            ReplayUpdate::Finished(report) => {
                self.work = None;
                self.show(report);
            }
        }
        Ok(())
    }

    fn show(&mut self, report: Arc<Report>) {
        let mut result = vec![sections::result(&report), sections::faults(&report)];
        result.extend((report.history.len() > 1).then(|| sections::history(&report)));
        self.verdict.show([sections::verdict(&report)]);
        self.launch.show([sections::launch(&report)]);
        self.summary.show([&result[..], &[sections::launch(&report)]].concat());
        self.result.show(result);
        self.evidence.show([sections::evidence(&report)]);
        self.buffer_summary.show([sections::buffers(&report)]);
        self.tuning.show(sections::tuning(&report));
        self.report = Some(report);
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<ReplayEffect> {
        self.refusal = None;
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let command = match key.code {
            KeyCode::Char('w') if is_plain => ReplayCommand::Edit,
            KeyCode::Char('r') if is_plain => ReplayCommand::Rerun,
            KeyCode::Char('u') if is_plain => {
                self.tab = TUNING;
                ReplayCommand::Tune
            }
            KeyCode::Char('n') if is_plain && self.tab == BUFFERS => {
                self.buffers.go_to_next_mark(self.report.as_ref()?);
                return None;
            }
            _ => return self.act(keys::action(key)?),
        };
        Some(ReplayEffect::Command(command))
    }

    pub fn mouse(&mut self, mouse: MouseEvent) -> Option<ReplayEffect> {
        let position = Position::new(mouse.column, mouse.row);
        let rows = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            _ => 0,
        };
        match self.buttons.iter().find(|(area, _)| area.contains(position)) {
            Some(&(_, code)) if rows == 0 => return self.key(code.into()),
            _ if self.tab == BUFFERS => self.buffers.point(position, rows, self.report.as_ref()?),
            _ => _ = self.act(Action::Move(Motion::Rows(rows))),
        }
        None
    }

    fn act(&mut self, action: Action) -> Option<ReplayEffect> {
        match action {
            Action::Quit => return Some(ReplayEffect::Quit),
            Action::Redraw => return Some(ReplayEffect::Redraw),
            Action::Suspend => return Some(ReplayEffect::Suspend),
            Action::Theme => self.themes.advance(),
            Action::Show(digit) => self.tab = (digit as usize - '1' as usize).min(TUNING),
            Action::Panel(direction) => {
                self.tab = direction.neighbour(&[SUMMARY, LIMITS, BUFFERS, TUNING], self.tab)?
            }
            _ if self.tab == BUFFERS => self.buffers.handle(action, self.report.as_ref()?),
            Action::Move(motion) => match self.tab {
                LIMITS => self.evidence.scroll(motion),
                TUNING => self.tuning.scroll(motion),
                _ => [&mut self.summary, &mut self.result, &mut self.launch]
                    .into_iter()
                    .for_each(|it| it.scroll(motion)),
            },
            _ => {}
        }
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        let (area, styles, snapshot) =
            (buffer.area, &Styles(self.themes.current().clone()), &Snapshot::default());
        let canvas = &mut Canvas {
            buffer,
            snapshot,
            styles,
            window: 0,
            file: None,
            has_chart: false,
            buttons: Vec::new(),
        };
        canvas.clear(area);
        self.buttons.clear();
        if area.width < 40 || area.height < 10 {
            prose::note(
                canvas,
                area,
                &format!("Too small: {}x{}. cltop needs 40x10.", area.width, area.height),
            );
        } else {
            let status = self.status(styles);
            let heights = [
                Constraint::Length(1),
                Constraint::Fill(1),
                Constraint::Length(status.is_some().into()),
                Constraint::Length(1),
            ];
            let [top, body, status_row, footer] = area.layout(&Layout::vertical(heights));
            self.draw_tabs(canvas, top);
            match self.report.clone() {
                Some(report) => self.draw_page(canvas, body, &report),
                None => prose::note(canvas, body, self.work.as_deref().unwrap_or_default()),
            }
            canvas.lines(status_row, status);
            self.draw_hints(canvas, footer);
        }
        if self.is_ascii {
            ascii::convert(buffer);
        }
    }

    fn status(&self, styles: &Styles) -> Option<Line<'static>> {
        let (role, text) = match (&self.refusal, &self.work, &self.report.as_ref()?.watched) {
            (Some(why), ..) => (StyleRole::Error, format!(" ! {why}")),
            (_, Some(work), _) => (StyleRole::Accent, format!(" {work}…")),
            (.., Some(file)) => (StyleRole::Good, format!(" Edit {file}; each save is replayed")),
            _ => return None,
        };
        Some(styles.span(role, text).into())
    }

    fn draw_page(&mut self, canvas: &mut Canvas, area: Rect, report: &Report) {
        match self.tab {
            SUMMARY => self.draw_summary(canvas, area, report),
            LIMITS => self.draw_limits(canvas, area, report),
            BUFFERS => self.buffers.draw(canvas, area, report),
            _ => {
                let border = Border::new(StyleRole::BenchBorder, "Tuning");
                if report.tuning.is_some() {
                    return self.tuning.draw(canvas, area, border);
                }
                let inside = border.draw(canvas, area);
                prose::note(
                    canvas,
                    inside,
                    "Press u to search work-group sizes and build options.\nOnly what matches is recommended.",
                );
            }
        }
    }

    fn draw_summary(&mut self, canvas: &mut Canvas, area: Rect, report: &Report) {
        let has_verdict = report.evidence.is_some();
        let height =
            if has_verdict { self.verdict.height(area.width).min(area.height / 2) } else { 0 };
        let [top, rest] = cut(area, height);
        self.verdict.draw(canvas, top, limits::verdict_border(canvas.styles, report));
        let result_border = Border::new(StyleRole::KernelsBorder, "Result");
        let half = rest.width / 2;
        let needed = match area.width >= WIDE {
            true => self.result.height(half).max(self.launch.height(half)),
            false => self.summary.height(rest.width),
        };
        let has_room = has_verdict && rest.height >= needed.saturating_add(limits::MIN_HEIGHT);
        let [middle, bottom] = cut(rest, if has_room { needed } else { rest.height });
        if area.width >= WIDE {
            let [left, right] = layout::split(middle, 50);
            self.result.draw(canvas, left, result_border);
            self.launch.draw(canvas, right, Border::new(StyleRole::BuffersBorder, "Launch"));
        } else {
            self.summary.draw(canvas, middle, result_border);
        }
        if has_room {
            self.draw_limits(canvas, bottom, report);
        }
    }

    fn draw_limits(&mut self, canvas: &mut Canvas, area: Rect, report: &Report) {
        let border = Border::new(StyleRole::DevicesBorder, "Evidence");
        if report.evidence.is_none() {
            let inside = border.draw(canvas, area);
            return prose::note(canvas, inside, &report.verdict.reason);
        }
        let [text, chart] = match area.width >= WIDE {
            true => layout::split(area, 50),
            false => cut(
                area,
                self.evidence
                    .height(area.width)
                    .min(area.height.saturating_sub(limits::MIN_PLOT_HEIGHT).max(area.height / 2)),
            ),
        };
        let [upper, spare] = cut(text, self.evidence.height(text.width));
        let [meters, rest] = cut(spare, limits::meters_height(report, spare.height));
        let has_buffers = rest.height >= 4 && !report.buffers.is_empty();
        let [upper, meters] =
            if has_buffers { [upper, meters] } else { cut(text, text.height - meters.height) };
        self.evidence.draw(canvas, upper, border);
        limits::draw_meters(canvas, meters, report);
        if has_buffers {
            self.buffer_summary.draw(
                canvas,
                rest,
                Border::new(StyleRole::BuffersBorder, "Buffers"),
            );
        }
        limits::draw_roofline(canvas, chart, report);
    }

    fn draw_tabs(&mut self, canvas: &mut Canvas, row: Rect) {
        let (styles, name) = (canvas.styles, " cltop ");
        canvas.line(row, styles.span(StyleRole::Accent, name));
        let mut x = name.len() as u16;
        for ((index, title), digit) in TABS.iter().enumerate().zip('1'..) {
            let title = if row.width >= 60 || index == self.tab {
                format!(" {title} ")
            } else {
                " ".to_owned()
            };
            let tab = Line::from_iter([
                styles.span(StyleRole::Hotkey, format!(" {digit}")),
                styles.span(StyleRole::Text, title),
            ]);
            let area = Rect { x, width: width(&tab), ..row };
            canvas.line(area, tab);
            if index == self.tab {
                canvas.highlight(area);
            }
            self.buttons.push((area, KeyCode::Char(digit)));
            x = area.right();
        }
        let spare = Rect { x: x + 1, width: row.width.saturating_sub(x + 2), ..row };
        let title =
            self.report.as_ref().map(|report| styles.span(StyleRole::Dim, sections::title(report)));
        canvas.line(spare, Line::from_iter(title).right_aligned());
    }

    fn draw_hints(&mut self, canvas: &mut Canvas, row: Rect) {
        let own: &[_] = match self.tab {
            BUFFERS => &[
                ("↑↓", "buffer", KeyCode::Down),
                ("←→", "stage", KeyCode::Right),
                ("pgup/dn", "values", KeyCode::PageDown),
                ("n", "next mark", KeyCode::Char('n')),
            ],
            _ => &[("↑↓", "scroll", KeyCode::Down)],
        };
        let common = [
            ("w", "edit source", 'w'),
            ("u", "tune", 'u'),
            ("r", "run again", 'r'),
            ("t", "theme", 't'),
            ("q", "quit", 'q'),
        ];
        let styles = canvas.styles;
        let hints = own
            .iter()
            .copied()
            .chain(common.map(|(keys, word, key)| (keys, word, KeyCode::Char(key))));
        let line = |(keys, word, key): (&'static str, &str, KeyCode)| {
            (
                Line::from_iter([
                    styles.span(StyleRole::Hotkey, keys),
                    styles.span(StyleRole::Dim, format!(" {word}")),
                ]),
                key,
            )
        };
        let mut hints: Vec<_> = hints.map(line).collect();
        while hints.iter().map(|(line, _)| width(line) + 2).sum::<u16>() > row.width {
            hints.remove(hints.len() - 2);
        }
        let mut x = 1;
        for (line, key) in hints {
            let area = Rect { x, width: width(&line), ..row };
            canvas.line(area, line);
            self.buttons.push((area, key));
            x = area.right() + 2;
        }
    }
}

/// The first `height` rows, and the rest.
fn cut(area: Rect, height: u16) -> [Rect; 2] {
    area.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]))
}
