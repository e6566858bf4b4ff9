//! The sortable, filterable table.
//!
//! A refresh orders the rows' indices. Drawing and moving then touch only the rows on the screen.

mod column;
mod draw;
mod order;

use ratatui::layout::{Position, Rect};

pub use column::{Cell, Column, Rank};

use crate::model::Snapshot;
use crate::ui::filter::Filter;
use crate::ui::keys::{Action, Motion, Step};
use crate::ui::page::{List, Page, Pane};

/// Which of a snapshot's rows a table lists, and how.
pub trait Source: Sized + 'static {
    type Row;
    /// Names a row's object for as long as it lives.
    type Key: PartialEq;
    const COLUMNS: &'static [Column<Self>];
    /// The title of the column that it starts sorted by. Without one, rows keep their order.
    const SORTED_BY: Option<&'static str>;

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Self::Row];

    fn key(&self, row: &Self::Row) -> Self::Key;

    /// Orders rows of equal rank, for a source whose rows do not keep their order.
    fn tie(&self, _row: &Self::Row) -> u32 {
        0
    }

    /// Works out, once for each snapshot, what all rows need.
    fn prepare(&mut self, _snapshot: &Snapshot) {}

    fn includes(&self, _row: &Self::Row) -> bool {
        true
    }

    /// Pinned rows come first in any order.
    fn is_pinned(&self, _row: &Self::Row) -> bool {
        false
    }

    /// Whether a column has anything to say about these rows.
    fn has_column(&self, _title: &str) -> bool {
        true
    }

    /// Tells the rows that pass the filter.
    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Self::Row) -> bool;

    /// The way to fill an empty table in the live view.
    fn how_to_fill(&self, _snapshot: &Snapshot) -> &'static str {
        ""
    }

    /// What stands in an empty table.
    fn when_empty(&self, _snapshot: &Snapshot) -> String {
        "Nothing is listed.".to_owned()
    }

    fn open(&self, _row: &Self::Row) -> Option<Box<dyn Page>> {
        None
    }
}

pub struct Table<S: Source> {
    pub source: S,
    pane: Pane,
    sorted_by: Option<usize>,
    is_reversed: bool,
    /// Indices into the source's rows.
    order: Vec<u32>,
    /// How many rows there are without the filter.
    unfiltered: usize,
    cursor: usize,
    /// The object that the cursor follows. Until the user picks one, the cursor stays at the top.
    pub followed: Option<S::Key>,
    followed_index: usize,
    offset: usize,
    /// What the last frame showed where, for clicks.
    headers: Vec<(usize, Rect)>,
    shown: Vec<(S::Key, Rect)>,
}

impl<S: Source + Default> Default for Table<S> {
    fn default() -> Self {
        Self::new(S::default())
    }
}

impl<S: Source> Table<S> {
    pub fn new(source: S) -> Self {
        Self {
            source,
            pane: Pane::default(),
            sorted_by: S::COLUMNS.iter().position(|column| Some(column.title) == S::SORTED_BY),
            is_reversed: false,
            order: Vec::new(),
            unfiltered: 0,
            cursor: 0,
            followed: None,
            followed_index: 0,
            offset: 0,
            headers: Vec::new(),
            shown: Vec::new(),
        }
    }

    /// Whether there are no rows, whatever the filter.
    pub fn is_empty(&self) -> bool {
        self.unfiltered == 0
    }

    /// The height that shows every row, with the header and the frame.
    pub fn height(&self) -> u16 {
        self.unfiltered.clamp(1, 1000) as u16 + 3
    }

    pub fn selected<'a>(&'a self, snapshot: &'a Snapshot) -> Option<&'a S::Row> {
        self.source.rows(snapshot).get(*self.order.get(self.cursor)? as usize)
    }

    fn place_of(&self, key: &S::Key, snapshot: &Snapshot) -> Option<usize> {
        let (rows, is_it) = (self.source.rows(snapshot), |row| self.source.key(row) == *key);
        // Most objects keep their index, and a key can be dear to make.
        let last_known = Some(self.followed_index).filter(|&at| rows.get(at).is_some_and(is_it));
        let index = last_known.or_else(|| rows.iter().position(is_it))?;
        self.order.iter().position(|&listed| listed as usize == index)
    }

    fn select(&mut self, cursor: usize, snapshot: &Snapshot) {
        self.cursor = cursor;
        self.followed_index = self.order.get(cursor).map_or(0, |&index| index as usize);
        self.followed = self.selected(snapshot).map(|row| self.source.key(row));
    }

    fn sort_by(&mut self, column: Option<usize>) {
        self.is_reversed = column == self.sorted_by && !self.is_reversed;
        self.sorted_by = column;
    }
}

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
