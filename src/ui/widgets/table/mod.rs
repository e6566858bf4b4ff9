//! The sortable, filterable table.
//!
//! A refresh orders the rows' indices. Drawing and moving then touch only the rows on the screen.

mod draw;
mod order;
mod sort_key;
mod source;
mod state;
mod widths;

use ratatui::layout::Position;

pub use sort_key::Rank;
pub use source::{Cell, Column, Source};
pub use state::Table;

use crate::model::Snapshot;
use crate::ui::keys::{Action, Motion, Step};
use crate::ui::page::{List, Page, Pane};

impl<S: Source> List for Table<S> {
    fn pane(&mut self) -> &mut Pane {
        &mut self.pane
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        self.source.prepare(snapshot);
        self.arrange(snapshot);
        let place = self.followed.as_ref().map(|key| self.place_of(key, snapshot));
        match place {
            None => self.cursor = 0,
            Some(Some(place)) => self.select(place, snapshot),
            // The object has gone, and the one that took its place is followed.
            Some(None) => self.select(self.cursor.min(self.order.len().max(1) - 1), snapshot),
        }
    }

    fn go(&mut self, motion: Motion, snapshot: &Snapshot) {
        let last = self.order.len().saturating_sub(1);
        self.select(motion.apply(self.cursor, last, self.shown.len()), snapshot);
    }

    fn offers(&self, action: Action, snapshot: &Snapshot) -> bool {
        match action {
            Action::Open => self.open(snapshot).is_some(),
            Action::Sort(_) => self.unfiltered > 1 && S::SORTED_BY.is_some(),
            _ => self.unfiltered > 1,
        }
    }

    fn sort(&mut self, step: Option<Step>) {
        let shown = self.headers.iter().map(|&(column, _)| column);
        let sortable: Vec<_> = shown.filter(|&column| S::COLUMNS[column].rank.is_some()).collect();
        let column = match step {
            Some(step) => step.among(&sortable, self.sorted_by.unwrap_or(usize::MAX)),
            None => None,
        };
        self.sort_by(column.or(self.sorted_by));
    }

    fn click(&mut self, at: Position, snapshot: &Snapshot) -> bool {
        let header = self.headers.iter().find(|(_, area)| area.contains(at));
        if let Some(&(column, _)) = header.filter(|(column, _)| S::COLUMNS[*column].rank.is_some())
        {
            self.sort_by(Some(column));
            self.refresh(snapshot);
        }
        let row = self.shown.iter().find(|(_, area)| area.contains(at));
        let Some(place) = row.and_then(|(key, _)| self.place_of(key, snapshot)) else {
            return false;
        };
        let was_selected = self.pane.is_focused && place == self.cursor;
        self.select(place, snapshot);
        was_selected
    }

    fn open(&self, snapshot: &Snapshot) -> Option<Box<dyn Page>> {
        self.source.open(self.selected(snapshot)?)
    }
}
