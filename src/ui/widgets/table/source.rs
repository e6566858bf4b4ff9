//! What a panel defines to get a table: its rows and its columns.

use ratatui::text::Line;

use super::sort_key::Rank;
use crate::model::Snapshot;
use crate::ui::filter::Filter;
use crate::ui::look::{Look, Role};
use crate::ui::page::Page;
use crate::units;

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

/// What a column is given to fill one cell.
pub struct Cell<'a, S: Source> {
    pub row: &'a S::Row,
    pub source: &'a S,
    pub snapshot: &'a Snapshot,
    pub look: &'a Look,
    pub width: u16,
}

impl<S: Source> Cell<'_, S> {
    pub fn text(&self, text: impl Into<String>) -> Line<'static> {
        let text = text.into();
        self.ink(if text == units::UNKNOWN { Role::Dim } else { Role::Text }, text)
    }

    pub fn dim(&self, text: impl Into<String>) -> Line<'static> {
        self.ink(Role::Dim, text)
    }

    pub fn ink(&self, role: Role, text: impl Into<String>) -> Line<'static> {
        self.look.ink(role, text.into()).into()
    }

    pub fn known<T>(&self, value: Option<T>, format: impl FnOnce(T) -> String) -> Line<'static> {
        self.text(units::or_unknown(value, format))
    }
}

type Fill<S> = fn(&Cell<S>) -> Line<'static>;
type Ranker<S> = for<'a> fn(&'a <S as Source>::Row, &'a S) -> Rank<'a>;

pub struct Column<S: Source> {
    pub title: &'static str,
    pub(super) fill: Fill<S>,
    pub(super) rank: Option<Ranker<S>>,
    pub(super) is_right_aligned: bool,
    pub(super) least: u16,
    pub(super) most: u16,
    pub(super) drop_order: u8,
}

impl<S: Source> Column<S> {
    pub const fn left(title: &'static str, width: u16, fill: Fill<S>) -> Self {
        let (least, most) = (width, width);
        Self { title, fill, rank: None, is_right_aligned: false, least, most, drop_order: 0 }
    }

    pub const fn right(title: &'static str, width: u16, fill: Fill<S>) -> Self {
        Self { is_right_aligned: true, ..Self::left(title, width, fill) }
    }

    pub const fn up_to(self, most: u16) -> Self {
        Self { most, ..self }
    }

    /// A narrow table drops the highest first.
    pub const fn optional(self, drop_order: u8) -> Self {
        Self { drop_order, ..self }
    }

    pub const fn ranked(self, rank: Ranker<S>) -> Self {
        Self { rank: Some(rank), ..self }
    }
}
