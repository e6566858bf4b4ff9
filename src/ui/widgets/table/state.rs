//! A table's order, selection and scroll position.

use ratatui::layout::Rect;

use super::source::RowSource;
use crate::model::Snapshot;
use crate::ui::page::ListState;

pub struct TableView<S: RowSource> {
    pub source: S,
    pub(super) state: ListState,
    pub(super) sorted_by: Option<usize>,
    pub(super) is_reversed: bool,
    /// Indices into the source's rows.
    pub(super) order: Vec<u32>,
    /// How many rows there are without the filter.
    pub(super) unfiltered: usize,
    pub(super) cursor: usize,
    /// The object that the cursor follows. Until the user picks one, the cursor stays at the top.
    pub followed: Option<S::Key>,
    followed_index: usize,
    pub(super) offset: usize,
    /// Where the last frame drew each header and row, for mouse clicks.
    pub(super) headers: Vec<(usize, Rect)>,
    pub(super) shown: Vec<(S::Key, Rect)>,
}

impl<S: RowSource + Default> Default for TableView<S> {
    fn default() -> Self {
        Self::new(S::default())
    }
}

impl<S: RowSource> TableView<S> {
    pub fn new(source: S) -> Self {
        Self {
            source,
            state: ListState::default(),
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

    /// The height that shows every row, with the header and the border.
    pub fn height(&self) -> u16 {
        self.unfiltered.clamp(1, 1000) as u16 + 3
    }

    pub fn selected<'a>(&'a self, snapshot: &'a Snapshot) -> Option<&'a S::Row> {
        self.source.rows(snapshot).get(*self.order.get(self.cursor)? as usize)
    }

    pub(super) fn position_of(&self, key: &S::Key, snapshot: &Snapshot) -> Option<usize> {
        let (rows, is_match) = (self.source.rows(snapshot), |row| self.source.key(row) == *key);
        // Try the last index first: most objects keep theirs, and building a key can allocate.
        let last_known =
            Some(self.followed_index).filter(|&index| rows.get(index).is_some_and(is_match));
        let index = last_known.or_else(|| rows.iter().position(is_match))?;
        self.order.iter().position(|&listed| listed as usize == index)
    }

    pub(super) fn select(&mut self, cursor: usize, snapshot: &Snapshot) {
        self.cursor = cursor;
        self.followed_index = self.order.get(cursor).map_or(0, |&index| index as usize);
        self.followed = self.selected(snapshot).map(|row| self.source.key(row));
    }

    pub(super) fn sort_by(&mut self, column: Option<usize>) {
        self.is_reversed = column == self.sorted_by && !self.is_reversed;
        self.sorted_by = column;
    }
}
