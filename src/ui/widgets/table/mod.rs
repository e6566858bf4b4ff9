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

pub use sort_key::SortKey;
pub use source::{CellContext, Column, RowSource};
pub use state::TableView;

use crate::model::Snapshot;
use crate::ui::keys::{Action, Direction, Motion};
use crate::ui::page::{List, ListState, ScreenPage};

impl<S: RowSource> List for TableView<S> {
    fn state(&mut self) -> &mut ListState {
        &mut self.state
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        self.source.prepare(snapshot);
        self.filter_and_sort(snapshot);
        let position = self.followed.as_ref().map(|key| self.position_of(key, snapshot));
        match position {
            None => self.cursor = 0,
            Some(Some(position)) => self.select(position, snapshot),
            // The object is gone, so follow the one that now has its position.
            Some(None) => self.select(self.cursor.min(self.order.len().max(1) - 1), snapshot),
        }
    }

    fn move_cursor(&mut self, motion: Motion, snapshot: &Snapshot) {
        let last = self.order.len().saturating_sub(1);
        self.select(motion.apply(self.cursor, last, self.shown.len()), snapshot);
    }

    fn supports(&self, action: Action, snapshot: &Snapshot) -> bool {
        match action {
            Action::Open => self.open(snapshot).is_some(),
            Action::Sort(_) => self.unfiltered > 1 && S::SORTED_BY.is_some(),
            _ => self.unfiltered > 1,
        }
    }

    fn sort(&mut self, direction: Option<Direction>) {
        let shown = self.headers.iter().map(|&(column, _)| column);
        let sortable: Vec<_> =
            shown.filter(|&column| S::COLUMNS[column].sort_key.is_some()).collect();
        let column = match direction {
            Some(direction) => direction.neighbour(&sortable, self.sorted_by.unwrap_or(usize::MAX)),
            None => None,
        };
        self.sort_by(column.or(self.sorted_by));
    }

    fn click(&mut self, pointer: Position, snapshot: &Snapshot) -> bool {
        let header = self.headers.iter().find(|(_, area)| area.contains(pointer));
        if let Some(&(column, _)) =
            header.filter(|(column, _)| S::COLUMNS[*column].sort_key.is_some())
        {
            self.sort_by(Some(column));
            self.refresh(snapshot);
        }
        let row = self.shown.iter().find(|(_, area)| area.contains(pointer));
        let Some(position) = row.and_then(|(key, _)| self.position_of(key, snapshot)) else {
            return false;
        };
        let was_selected = self.state.is_focused && position == self.cursor;
        self.select(position, snapshot);
        was_selected
    }

    fn open(&self, snapshot: &Snapshot) -> Option<Box<dyn ScreenPage>> {
        self.source.open(self.selected(snapshot)?)
    }
}
