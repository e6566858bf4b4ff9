//! The screen's state (open panel, overlay, zoom, pause), and how input changes it.

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::ascii;
use super::baseline::BaselineSnapshot;
use super::canvas::Canvas;
use super::chrome::{self, Footer};
use super::effect::{BackendCommand, Effect, Notice};
use super::keys::{self, Action, Motion};
use super::overlays::{OVERLAYS, confirm_quit};
use super::page::Reaction;
use super::page_stack::PageStack;
use super::panels::{self, PANELS, Panel};
use super::styles::Styles;
use super::widgets::history::ChartWindow;
use crate::config::Themes;
use crate::formats::export::Format;
use crate::model::clock::SECOND;
use crate::model::{Nanos, Snapshot};

const NOTICE_TIME: Nanos = 5 * SECOND;
const WHEEL_ROWS: isize = 3;

pub struct App {
    /// The name of the snapshot file being viewed. `None` in the live view.
    pub file: Option<String>,
    themes: Themes,
    is_ascii: bool,
    /// One for each of `PANELS`.
    panels: Vec<PageStack>,
    panel: usize,
    overlay: Option<PageStack>,
    is_typing: bool,
    is_paused: bool,
    window: ChartWindow,
    notice: Option<Notice>,
    notice_since: Option<Nanos>,
    buttons: Vec<(Rect, Action)>,
}

impl App {
    pub fn new(themes: Themes, is_ascii: bool, baseline: Option<BaselineSnapshot>) -> Self {
        let problem = themes.problems().first().map(|why| format!("A theme was left out: {why}"));
        let baseline = baseline.map(Rc::new);
        let open = |panel: &Panel| {
            let mut page = (panel.open)();
            baseline.iter().for_each(|baseline| page.compare_with(baseline));
            PageStack::new(page)
        };
        Self {
            file: None,
            themes,
            is_ascii,
            panels: PANELS.iter().map(open).collect(),
            panel: 0,
            overlay: None,
            is_typing: false,
            is_paused: false,
            window: ChartWindow::default(),
            notice: problem.map(Notice::Failed),
            notice_since: None,
            buttons: Vec::new(),
        }
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Marks all pages stale. Call it whenever the snapshot has changed.
    pub fn invalidate(&mut self) {
        self.panels.iter_mut().chain(&mut self.overlay).for_each(PageStack::invalidate);
    }

    pub fn notify(&mut self, notice: Notice) {
        (self.notice, self.notice_since) = (Some(notice), None);
    }

    /// Asks whether to end a program that is still running.
    pub fn confirm_quit(&mut self, program: &str) {
        self.overlay = Some(PageStack::new(confirm_quit::open(program)));
    }

    pub fn tick(&mut self, now: Nanos) {
        let shown_for = now.saturating_sub(*self.notice_since.get_or_insert(now));
        self.notice.take_if(|notice| matches!(notice, Notice::Done(_)) && shown_for >= NOTICE_TIME);
    }

    /// The pages that receive keys: the overlay's if one is open, or else the panel's.
    fn active_pages(&mut self) -> &mut PageStack {
        self.overlay.as_mut().unwrap_or(&mut self.panels[self.panel])
    }

    pub fn key(&mut self, key: KeyEvent, snapshot: &Snapshot) -> Option<Effect> {
        self.notice = None;
        if self.is_typing && self.type_key(key) {
            return None;
        }
        self.handle(keys::action(key)?, snapshot)
    }

    /// Returns whether the filter consumed the key.
    fn type_key(&mut self, key: KeyEvent) -> bool {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        self.is_typing = !matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        let active_pages = self.active_pages();
        match (key.code, is_control) {
            (KeyCode::Enter, _) => {}
            (KeyCode::Esc, _) | (KeyCode::Char('u'), true) => {
                active_pages.edit_filter(String::clear);
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                active_pages.edit_filter(|typed| _ = typed.pop());
            }
            (KeyCode::Char(letter), false) => active_pages.edit_filter(|typed| typed.push(letter)),
            _ => return false,
        }
        true
    }

    pub fn mouse(&mut self, mouse: MouseEvent, snapshot: &Snapshot) -> Option<Effect> {
        let position = Position::new(mouse.column, mouse.row);
        self.is_typing = false;
        let rows = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(position, snapshot),
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            _ => return None,
        };
        self.active_pages().focus_at(position);
        self.handle(Action::Move(Motion::Rows(rows)), snapshot)
    }

    fn click(&mut self, position: Position, snapshot: &Snapshot) -> Option<Effect> {
        self.notice = None;
        if let Some(&(_, action)) = self.buttons.iter().find(|(area, _)| area.contains(position)) {
            return self.handle(action, snapshot);
        }
        if !self.active_pages().focus_at(position) {
            self.overlay = None;
            return None;
        }
        let wants_opening = self.active_pages().focused(snapshot)?.click(position, snapshot);
        wants_opening.then(|| self.handle(Action::Open, snapshot))?
    }

    fn handle(&mut self, action: Action, snapshot: &Snapshot) -> Option<Effect> {
        self.is_typing &= matches!(action, Action::Move(_));
        if let Action::Sort(_) | Action::Reverse = action {
            self.active_pages().sort(if let Action::Sort(direction) = action {
                Some(direction)
            } else {
                None
            });
            return None;
        }
        if let Some(reaction) = self.active_pages().page(snapshot).handle(action, snapshot) {
            let effect = if let Reaction::CloseWith(effect) = &reaction {
                Some(effect.clone())
            } else {
                None
            };
            let is_closed = self.active_pages().apply(reaction);
            self.overlay.take_if(|_| is_closed);
            return effect;
        }
        if let Some(overlay) = OVERLAYS.iter().find(|overlay| overlay.opened_by == action) {
            self.overlay = Some(PageStack::new((overlay.open)()));
            return None;
        }
        match action {
            Action::Quit => return Some(Effect::Quit),
            Action::Save => return Some(Effect::Save(Format::Json)),
            Action::Redraw => return Some(Effect::Redraw),
            Action::Suspend => return Some(Effect::Suspend),
            Action::ResetStatistics => {
                return Some(Effect::Command(BackendCommand::ResetStatistics));
            }
            Action::Attach => match self.active_pages().page(snapshot).pid(snapshot) {
                Some(pid) => {
                    return Some(Effect::Command(BackendCommand::ToggleAttachment { pid }));
                }
                None => {
                    self.notify(Notice::Failed("Select a process in panel 1 or 2 first.".into()))
                }
            },
            Action::Capture => match self.active_pages().page(snapshot).kernel(snapshot) {
                Some(kernel) => {
                    let (process, kernel) = (kernel.process, kernel.id());
                    return Some(Effect::Command(BackendCommand::ToggleCapture {
                        process,
                        kernel,
                    }));
                }
                None => self.notify(Notice::Failed("Select a kernel in panel 3 first.".into())),
            },
            Action::Bench | Action::FullBench => {
                let device = self.panels[self.panel].page(snapshot).device(snapshot);
                let is_full = action == Action::FullBench;
                return Some(Effect::Command(BackendCommand::Bench { device, is_full }));
            }
            Action::Panel(direction) => self
                .show(direction.neighbour(&panels::with_tabs(snapshot, self.panel), self.panel)?),
            Action::Show(digit) => self.show(PANELS.iter().position(|panel| panel.digit == digit)?),
            Action::Filter => self.is_typing = self.active_pages().focused(snapshot).is_some(),
            Action::Pause => self.is_paused = !self.is_paused,
            Action::ZoomIn => self.window.zoom_in(),
            Action::ZoomOut => self.window.zoom_out(),
            Action::Theme => {
                self.themes.advance();
                self.notify(Notice::Done(format!("Theme: {}", self.themes.current().name)));
            }
            _ => {
                let is_closed = self.active_pages().navigate(action, snapshot);
                self.overlay.take_if(|_| is_closed);
            }
        }
        None
    }

    fn show(&mut self, panel: usize) {
        if panel == self.panel {
            self.panels[panel].close_drilldowns();
        }
        if let Some(&mut chosen @ Some(_)) = self.panels[self.panel].root().device_choice() {
            for other in &mut self.panels {
                other.root().device_choice().into_iter().for_each(|choice| *choice = chosen);
                other.invalidate();
            }
        }
        (self.panel, self.overlay) = (panel, None);
    }

    pub fn draw(&mut self, buffer: &mut Buffer, snapshot: &Snapshot) {
        let (area, styles) = (buffer.area, &Styles(self.themes.current().clone()));
        let window = self.window.length(snapshot, self.file.is_some());
        let file = self.file.as_deref();
        let mut canvas = Canvas {
            buffer,
            snapshot,
            styles,
            window,
            file,
            has_chart: false,
            buttons: Vec::new(),
        };
        canvas.clear(area);
        if let Some([body, footer]) = chrome::draw_chrome(&mut canvas, self.panel, self.is_paused) {
            let panel = &mut self.panels[self.panel];
            let chrome_buttons = canvas.buttons.len();
            panel.draw(&mut canvas, body);
            let device = panel.page(snapshot).device(snapshot);
            if let Some(overlay) = &mut self.overlay {
                canvas.buttons.truncate(chrome_buttons);
                overlay.draw(&mut canvas, body);
            }
            Footer {
                has_overlay: self.overlay.is_some(),
                active_pages: self.overlay.as_mut().unwrap_or(panel),
                device,
                is_typing: self.is_typing,
                is_paused: self.is_paused,
                notice: self.notice.as_ref(),
            }
            .draw(&mut canvas, footer);
        }
        self.buttons = canvas.buttons;
        if self.is_ascii {
            ascii::convert(buffer);
        }
    }
}
