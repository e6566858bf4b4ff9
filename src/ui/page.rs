//! What a panel, a drilldown or an overlay must provide.

use std::rc::Rc;

use ratatui::layout::{Position, Rect};

use super::baseline::Baseline;
use super::canvas::Canvas;
use super::effect::Effect;
use super::filter::Filter;
use super::keys::{Action, Motion, Step};
use crate::model::{DeviceId, Snapshot};

/// Moving, sorting, filtering, opening and the mouse come with a page's lists.
pub trait Page {
    /// Its tables and documents, in the order that ← and → visit them.
    fn lists(&mut self) -> Vec<&mut dyn List>;

    /// The page may change its scroll positions, and nothing else.
    fn draw(&mut self, canvas: &mut Canvas, area: Rect);

    /// Called before anything else when the snapshot has changed.
    fn refresh(&mut self, snapshot: &Snapshot) {
        self.lists().into_iter().for_each(|list| list.refresh(snapshot));
    }

    /// The page's first refusal of an action. `None` leaves it its usual meaning.
    fn act(&mut self, _action: Action, _snapshot: &Snapshot) -> Option<Reaction> {
        None
    }

    /// The footer's words for keys that have a meaning of their own here.
    fn hints(&self) -> &'static [(Action, &'static str)] {
        &[]
    }

    /// Called once on each panel, if the user gave a baseline.
    fn compare_with(&mut self, _baseline: &Rc<Baseline>) {}

    /// The device that `b` is for. Without one it is for all.
    fn device(&self, _snapshot: &Snapshot) -> Option<DeviceId> {
        None
    }

    /// The user's choice in its list of devices, which follows them from panel to panel.
    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        None
    }
}

pub enum Reaction {
    Open(Box<dyn Page>),
    Close,
    /// Closes the page, and has this done.
    Conclude(Effect),
    /// The page has dealt with the action.
    Stay,
}

/// What all lists have.
#[derive(Debug, Default)]
pub struct Pane {
    /// Where it was last drawn. Empty if there was no room for it.
    pub area: Rect,
    pub is_focused: bool,
    pub filter: Filter,
}

/// A box that scrolls.
pub trait List {
    fn pane(&mut self) -> &mut Pane;

    /// Brings the rows up to date with the snapshot, the filter and the order.
    fn refresh(&mut self, snapshot: &Snapshot);

    fn go(&mut self, motion: Motion, snapshot: &Snapshot);

    /// Whether the footer should offer the action.
    fn offers(&self, action: Action, snapshot: &Snapshot) -> bool;

    /// Sorts by a neighbouring column, or with `None` reverses the order, from the next refresh on.
    fn sort(&mut self, _step: Option<Step>) {}

    /// Says whether the click asks to open the selected row.
    fn click(&mut self, _at: Position, _snapshot: &Snapshot) -> bool {
        false
    }

    fn open(&self, _snapshot: &Snapshot) -> Option<Box<dyn Page>> {
        None
    }
}
