//! A panel with the drilldowns that were opened from it.

use ratatui::layout::{Position, Rect};

use super::canvas::Canvas;
use super::keys::{Action, Direction};
use super::page::{List, Reaction, ScreenPage};
use crate::model::Snapshot;

struct OpenPage {
    page: Box<dyn ScreenPage>,
    /// The index of the list that receives keys.
    focus: usize,
    /// Whether the user has worked with a list, after which the focus stays where they put it.
    is_touched: bool,
}

impl OpenPage {
    fn new(page: Box<dyn ScreenPage>) -> Self {
        Self { page, focus: 0, is_touched: false }
    }
}

pub struct PageStack {
    top: OpenPage,
    below: Vec<OpenPage>,
    is_stale: bool,
}

impl PageStack {
    /// Drilldowns can open each other in a cycle, so the depth is bounded.
    const MAX_DEPTH: usize = 16;

    pub fn new(page: Box<dyn ScreenPage>) -> Self {
        Self { top: OpenPage::new(page), below: Vec::new(), is_stale: true }
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// The bottom page: the panel itself.
    pub fn root(&mut self) -> &mut dyn ScreenPage {
        &mut *self.below.first_mut().unwrap_or(&mut self.top).page
    }

    /// The top page, refreshed if it is stale. Hidden pages are never refreshed.
    pub fn page(&mut self, snapshot: &Snapshot) -> &mut dyn ScreenPage {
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
        let wanted =
            if self.top.is_touched { self.top.focus } else { self.top.page.default_focus() };
        // The wanted list may have no place on the screen.
        let focus =
            visible.first().filter(|_| !visible.contains(&wanted)).map_or(wanted, |&first| first);
        if std::mem::replace(&mut self.top.focus, focus) != focus {
            self.draw_page(canvas, area);
        }
    }

    fn draw_page(&mut self, canvas: &mut Canvas, area: Rect) {
        let focus = self.top.focus;
        let page = self.page(canvas.snapshot);
        for (index, list) in page.lists().into_iter().enumerate() {
            list.state().is_focused = index == focus;
            list.state().area = Rect::ZERO;
        }
        page.draw(canvas, area);
    }

    fn visible_lists(&mut self) -> Vec<usize> {
        let lists = self.top.page.lists().into_iter().enumerate();
        lists.filter_map(|(index, list)| (!list.state().area.is_empty()).then_some(index)).collect()
    }

    /// Whether the action would have an effect here. Always true for actions that pages do not
    /// handle.
    pub fn supports(&mut self, action: Action, snapshot: &Snapshot) -> bool {
        match action {
            Action::Focus(_) => self.visible_lists().len() > 1,
            Action::WholeStacks => {
                self.page(snapshot).lists().into_iter().any(|list| list.state().has_stacks)
            }
            Action::Back => !self.below.is_empty() || self.is_filtered(snapshot),
            Action::Move(_) | Action::Open | Action::Filter | Action::Sort(_) => {
                self.focused(snapshot).is_some_and(|list| {
                    !list.state().area.is_empty() && list.supports(action, snapshot)
                })
            }
            _ => true,
        }
    }

    fn is_filtered(&mut self, snapshot: &Snapshot) -> bool {
        self.focused(snapshot).is_some_and(|list| !list.state().filter.is_empty())
    }

    /// Changes the focused list without refreshing it first, which would sort its rows twice.
    fn edit_focused(&mut self, change: impl FnOnce(&mut dyn List)) {
        if let Some(list) = self.top.page.lists().into_iter().nth(self.top.focus) {
            change(list);
            self.top.is_touched = true;
            self.invalidate();
        }
    }

    pub fn edit_filter(&mut self, change: impl FnOnce(&mut String)) {
        self.edit_focused(|list| list.state().filter.edit(change));
    }

    /// Sorts by a neighbouring column, or with `None` reverses the order.
    pub fn sort(&mut self, direction: Option<Direction>) {
        self.edit_focused(|list| list.sort(direction));
    }

    /// The default handling of an action. Returns whether the bottom page asked to be closed.
    pub fn navigate(&mut self, action: Action, snapshot: &Snapshot) -> bool {
        self.top.is_touched = true;
        let reaction = match action {
            Action::Back if self.is_filtered(snapshot) => {
                self.edit_filter(String::clear);
                None
            }
            Action::Back => Some(Reaction::Close),
            Action::WholeStacks => {
                let lists = self.top.page.lists().into_iter();
                lists.for_each(|list| list.state().shows_whole_stacks ^= true);
                self.invalidate();
                None
            }
            Action::Focus(direction) => {
                self.step_focus(direction);
                None
            }
            _ => self.focused(snapshot).and_then(|list| handle_in_list(list, action, snapshot)),
        };
        reaction.is_some_and(|reaction| self.apply(reaction))
    }

    fn step_focus(&mut self, direction: Direction) {
        self.top.focus = direction.neighbour(&self.visible_lists(), self.top.focus).unwrap_or(0);
    }

    /// Returns whether the bottom page asked to be closed.
    pub fn apply(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Open(page) => {
                if self.below.len() == Self::MAX_DEPTH {
                    self.below.remove(1);
                }
                self.below.push(std::mem::replace(&mut self.top, OpenPage::new(page)));
            }
            Reaction::Handled => return false,
            Reaction::Close | Reaction::CloseWith(_) => match self.below.pop() {
                Some(layer) => self.top = layer,
                None => return true,
            },
        }
        self.invalidate();
        false
    }

    pub fn close_drilldowns(&mut self) {
        while !self.apply(Reaction::Close) {}
    }

    /// Focuses the list under the pointer, and returns whether there is one.
    pub fn focus_at(&mut self, position: Position) -> bool {
        let pointed =
            self.top.page.lists().iter_mut().position(|list| list.state().area.contains(position));
        self.top.is_touched |= pointed.is_some();
        self.top.focus = pointed.unwrap_or(self.top.focus);
        pointed.is_some()
    }
}

fn handle_in_list(list: &mut dyn List, action: Action, snapshot: &Snapshot) -> Option<Reaction> {
    match action {
        Action::Move(motion) => list.move_cursor(motion, snapshot),
        Action::Open => return list.open(snapshot).map(Reaction::Open),
        _ => {}
    }
    None
}
