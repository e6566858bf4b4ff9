//! A panel with the drilldowns that were opened from it.

use ratatui::layout::{Position, Rect};

use super::canvas::Canvas;
use super::keys::{Action, Step};
use super::page::{List, Page, Reaction};
use crate::model::Snapshot;

struct Layer {
    page: Box<dyn Page>,
    /// Which of its lists the keys go to.
    focus: usize,
}

pub struct Stack {
    top: Layer,
    beneath: Vec<Layer>,
    is_stale: bool,
}

impl Stack {
    /// Drilldowns can lead to each other in a circle.
    const MAX_DEPTH: usize = 16;

    pub fn new(page: Box<dyn Page>) -> Self {
        Self { top: Layer { page, focus: 0 }, beneath: Vec::new(), is_stale: true }
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// The panel itself, whatever is open on it.
    pub fn root(&mut self) -> &mut dyn Page {
        &mut *self.beneath.first_mut().unwrap_or(&mut self.top).page
    }

    /// The page on top, up to date. Pages out of sight cost nothing.
    pub fn page(&mut self, snapshot: &Snapshot) -> &mut dyn Page {
        if std::mem::take(&mut self.is_stale) {
            self.top.page.refresh(snapshot);
        }
        &mut *self.top.page
    }

    pub fn focused(&mut self, snapshot: &Snapshot) -> Option<&mut dyn List> {
        let focus = self.top.focus;
        self.page(snapshot).lists().into_iter().nth(focus)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_page(canvas, area);
        let visible = self.visible_lists();
        if let Some(&first) = visible.first().filter(|_| !visible.contains(&self.top.focus)) {
            // The focused list no longer has a place on the screen.
            self.top.focus = first;
            self.draw_page(canvas, area);
        }
    }

    fn draw_page(&mut self, canvas: &mut Canvas, area: Rect) {
        let focus = self.top.focus;
        let page = self.page(canvas.snapshot);
        for (at, list) in page.lists().into_iter().enumerate() {
            list.pane().is_focused = at == focus;
            list.pane().area = Rect::ZERO;
        }
        page.draw(canvas, area);
    }

    fn visible_lists(&mut self) -> Vec<usize> {
        let lists = self.top.page.lists().into_iter().enumerate();
        lists.filter_map(|(at, list)| (!list.pane().area.is_empty()).then_some(at)).collect()
    }

    /// Whether an action that is about a page would do anything here. Others always do.
    pub fn offers(&mut self, action: Action, snapshot: &Snapshot) -> bool {
        match action {
            Action::Focus(_) => self.visible_lists().len() > 1,
            Action::Back => !self.beneath.is_empty() || self.is_filtered(snapshot),
            Action::Move(_) | Action::Open | Action::Filter | Action::Sort(_) => {
                self.focused(snapshot).is_some_and(|list| list.offers(action, snapshot))
            }
            _ => true,
        }
    }

    fn is_filtered(&mut self, snapshot: &Snapshot) -> bool {
        self.focused(snapshot).is_some_and(|list| !list.pane().filter.is_empty())
    }

    /// Changes the focused list without refreshing it first, which would arrange its rows twice.
    fn adjust(&mut self, change: impl FnOnce(&mut dyn List)) {
        if let Some(list) = self.top.page.lists().into_iter().nth(self.top.focus) {
            change(list);
            self.invalidate();
        }
    }

    pub fn edit_filter(&mut self, change: impl FnOnce(&mut String)) {
        self.adjust(|list| list.pane().filter.edit(change));
    }

    /// By a neighbouring column, or with `None` in reverse.
    pub fn sort(&mut self, step: Option<Step>) {
        self.adjust(|list| list.sort(step));
    }

    /// Does what the action means for a page. Says whether the last page asked to be closed.
    pub fn navigate(&mut self, action: Action, snapshot: &Snapshot) -> bool {
        let reaction = match action {
            Action::Back if self.is_filtered(snapshot) => {
                self.edit_filter(String::clear);
                None
            }
            Action::Back => Some(Reaction::Close),
            Action::Focus(step) => {
                self.step_focus(step);
                None
            }
            _ => self.focused(snapshot).and_then(|list| act_on(list, action, snapshot)),
        };
        reaction.is_some_and(|reaction| self.react(reaction))
    }

    fn step_focus(&mut self, step: Step) {
        self.top.focus = step.among(&self.visible_lists(), self.top.focus).unwrap_or(0);
    }

    /// Says whether the last page asked to be closed.
    pub fn react(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Open(page) => {
                if self.beneath.len() == Self::MAX_DEPTH {
                    self.beneath.remove(1);
                }
                self.beneath.push(std::mem::replace(&mut self.top, Layer { page, focus: 0 }));
            }
            Reaction::Stay => return false,
            Reaction::Close | Reaction::Conclude(_) => match self.beneath.pop() {
                Some(layer) => self.top = layer,
                None => return true,
            },
        }
        self.invalidate();
        false
    }

    pub fn close_drilldowns(&mut self) {
        while !self.react(Reaction::Close) {}
    }

    /// Focuses the list under the pointer, and says whether there is one.
    pub fn point_at(&mut self, at: Position) -> bool {
        let pointed =
            self.top.page.lists().iter_mut().position(|list| list.pane().area.contains(at));
        self.top.focus = pointed.unwrap_or(self.top.focus);
        pointed.is_some()
    }
}

fn act_on(list: &mut dyn List, action: Action, snapshot: &Snapshot) -> Option<Reaction> {
    match action {
        Action::Move(motion) => list.go(motion, snapshot),
        Action::Open => return list.open(snapshot).map(Reaction::Open),
        _ => {}
    }
    None
}
