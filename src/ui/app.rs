//! What the user has chosen to see, and how input changes it.

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::ascii;
use super::baseline::Baseline;
use super::canvas::Canvas;
use super::chrome::{self, Footer};
use super::effect::{Command, Effect, Notice};
use super::keys::{self, Action, Motion};
use super::look::Look;
use super::overlays::{OVERLAYS, parting};
use super::page::Reaction;
use super::panels::{self, PANELS, Panel};
use super::stack::Stack;
use crate::config::Themes;
use crate::formats::export::Format;
use crate::model::clock::SECOND;
use crate::model::{Nanos, Snapshot};

/// How many seconds the charts can span.
const WINDOWS: [u64; 6] = [15, 30, 60, 120, 300, 600];
const FIRST_WINDOW: usize = 2;
const NOTICE_TIME: Nanos = 5 * SECOND;
const WHEEL_ROWS: isize = 3;

pub struct App {
    /// The name of what is shown, if that is not live.
    pub file: Option<String>,
    themes: Themes,
    is_ascii: bool,
    /// One for each of `PANELS`.
    panels: Vec<Stack>,
    panel: usize,
    overlay: Option<Stack>,
    is_typing: bool,
    is_paused: bool,
    window: usize,
    notice: Option<Notice>,
    notice_since: Option<Nanos>,
    buttons: Vec<(Rect, Action)>,
}

impl App {
    pub fn new(themes: Themes, is_ascii: bool, baseline: Option<Baseline>) -> Self {
        let problem = themes.problems().first().map(|why| format!("A theme was left out: {why}"));
        let baseline = baseline.map(Rc::new);
        let open = |panel: &Panel| {
            let mut page = (panel.open)();
            baseline.iter().for_each(|baseline| page.compare_with(baseline));
            Stack::new(page)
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
            window: FIRST_WINDOW,
            notice: problem.map(Notice::Failed),
            notice_since: None,
            buttons: Vec::new(),
        }
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Must be called whenever the snapshot is not the one that was last passed in.
    pub fn invalidate(&mut self) {
        self.panels.iter_mut().chain(&mut self.overlay).for_each(Stack::invalidate);
    }

    pub fn notify(&mut self, notice: Notice) {
        (self.notice, self.notice_since) = (Some(notice), None);
    }

    /// Asks whether to end a program that is still running.
    pub fn ask_about(&mut self, program: &str) {
        self.overlay = Some(Stack::new(parting::open(program)));
    }

    pub fn tick(&mut self, now: Nanos) {
        let shown_for = now.saturating_sub(*self.notice_since.get_or_insert(now));
        self.notice.take_if(|notice| matches!(notice, Notice::Done(_)) && shown_for >= NOTICE_TIME);
    }

    /// Where keys go.
    fn front(&mut self) -> &mut Stack {
        self.overlay.as_mut().unwrap_or(&mut self.panels[self.panel])
    }

    pub fn key(&mut self, key: KeyEvent, snapshot: &Snapshot) -> Option<Effect> {
        self.notice = None;
        if self.is_typing && self.type_key(key) {
            return None;
        }
        self.act(keys::action(key)?, snapshot)
    }

    /// Says whether the key belonged to the filter.
    fn type_key(&mut self, key: KeyEvent) -> bool {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        self.is_typing = !matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        let front = self.front();
        match (key.code, is_control) {
            (KeyCode::Enter, _) => {}
            (KeyCode::Esc, _) | (KeyCode::Char('u'), true) => {
                front.edit_filter(String::clear);
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                front.edit_filter(|typed| _ = typed.pop());
            }
            (KeyCode::Char(letter), false) => front.edit_filter(|typed| typed.push(letter)),
            _ => return false,
        }
        true
    }

    pub fn mouse(&mut self, mouse: MouseEvent, snapshot: &Snapshot) -> Option<Effect> {
        let at = Position::new(mouse.column, mouse.row);
        self.is_typing = false;
        let rows = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(at, snapshot),
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            _ => return None,
        };
        self.front().point_at(at);
        self.act(Action::Move(Motion::Rows(rows)), snapshot)
    }

    fn click(&mut self, at: Position, snapshot: &Snapshot) -> Option<Effect> {
        self.notice = None;
        if let Some(&(_, action)) = self.buttons.iter().find(|(area, _)| area.contains(at)) {
            return self.act(action, snapshot);
        }
        if !self.front().point_at(at) {
            self.overlay = None;
            return None;
        }
        let wants_opening = self.front().focused(snapshot)?.click(at, snapshot);
        wants_opening.then(|| self.act(Action::Open, snapshot))?
    }

    fn act(&mut self, action: Action, snapshot: &Snapshot) -> Option<Effect> {
        self.is_typing &= matches!(action, Action::Move(_));
        if let Action::Sort(_) | Action::Reverse = action {
            self.front().sort(if let Action::Sort(step) = action { Some(step) } else { None });
            return None;
        }
        if let Some(reaction) = self.front().page(snapshot).act(action, snapshot) {
            let effect =
                if let Reaction::Conclude(effect) = reaction { Some(effect) } else { None };
            let is_closed = self.front().react(reaction);
            self.overlay.take_if(|_| is_closed);
            return effect;
        }
        if let Some(overlay) = OVERLAYS.iter().find(|overlay| overlay.opened_by == action) {
            self.overlay = Some(Stack::new((overlay.open)()));
            return None;
        }
        match action {
            Action::Quit => return Some(Effect::Quit),
            Action::Save => return Some(Effect::Save(Format::Json)),
            Action::Redraw => return Some(Effect::Redraw),
            Action::Suspend => return Some(Effect::Suspend),
            Action::ResetStatistics => return Some(Effect::Command(Command::ResetStatistics)),
            Action::Bench | Action::FullBench => {
                let device = self.panels[self.panel].page(snapshot).device(snapshot);
                let is_full = action == Action::FullBench;
                return Some(Effect::Command(Command::Bench { device, is_full }));
            }
            Action::Panel(step) => {
                self.show(step.among(&panels::offered(snapshot, self.panel), self.panel)?)
            }
            Action::Show(digit) => self.show(PANELS.iter().position(|panel| panel.digit == digit)?),
            Action::Filter => self.is_typing = self.front().focused(snapshot).is_some(),
            Action::Pause => self.is_paused = !self.is_paused,
            Action::ZoomIn => self.window = self.window.saturating_sub(1),
            Action::ZoomOut => self.window = (self.window + 1).min(WINDOWS.len() - 1),
            Action::Theme => {
                self.themes.advance();
                self.notify(Notice::Done(format!("Theme: {}", self.themes.current().name)));
            }
            _ => {
                let is_closed = self.front().navigate(action, snapshot);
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
        let (area, look) = (buffer.area, &Look(self.themes.current().clone()));
        let window = WINDOWS[self.window] * SECOND;
        let file = self.file.as_deref();
        let mut canvas =
            Canvas { buffer, snapshot, look, window, file, has_chart: false, buttons: Vec::new() };
        canvas.clear(area);
        if let Some([body, footer]) = chrome::draw_around(&mut canvas, self.panel, self.is_paused) {
            let panel = &mut self.panels[self.panel];
            let around = canvas.buttons.len();
            panel.draw(&mut canvas, body);
            let device = panel.page(snapshot).device(snapshot);
            if let Some(overlay) = &mut self.overlay {
                canvas.buttons.truncate(around);
                overlay.draw(&mut canvas, body);
            }
            Footer {
                has_overlay: self.overlay.is_some(),
                front: self.overlay.as_mut().unwrap_or(panel),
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
