//! What a panel defines to get a table: its rows and its columns.

use ratatui::text::Line;

use super::sort_key::SortKey;
use crate::model::Snapshot;
use crate::ui::filter::Filter;
use crate::ui::page::ScreenPage;
use crate::ui::styles::{StyleRole, Styles};
use crate::units;

/// Which of a snapshot's rows a table lists, and how.
pub trait RowSource: Sized + 'static {
    type Row;
    /// Identifies a row's object across snapshots, so that the selection can follow it.
    type Key: PartialEq;
    const COLUMNS: &'static [Column<Self>];
    /// The title of the column that it starts sorted by. Without one, rows keep their order.
    const SORTED_BY: Option<&'static str>;
    const EMPTY_MESSAGE: &'static str = "Nothing is listed.";

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Self::Row];

    fn key(&self, row: &Self::Row) -> Self::Key;

    /// Breaks ties between equal sort keys, for a source whose row order is not stable.
    fn tie_breaker(&self, _row: &Self::Row) -> u32 {
        0
    }

    /// Computes what all rows share, once for each snapshot.
    fn prepare(&mut self, _snapshot: &Snapshot) {}

    fn includes(&self, _row: &Self::Row) -> bool {
        true
    }

    /// Pinned rows come first in any order.
    fn is_pinned(&self, _row: &Self::Row) -> bool {
        false
    }

    /// A predicate for the rows that pass the filter.
    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Self::Row) -> bool;

    /// Advice on how to fill an empty table. Only the live view shows it.
    fn empty_advice(&self, _snapshot: &Snapshot) -> &'static str {
        ""
    }

    /// For a table whose message depends on why it is empty.
    fn empty_message(&self, _snapshot: &Snapshot) -> String {
        Self::EMPTY_MESSAGE.to_owned()
    }

    fn open(&self, _row: &Self::Row) -> Option<Box<dyn ScreenPage>> {
        None
    }
}

/// What a column's renderer gets to draw one cell.
pub struct CellContext<'a, S: RowSource> {
    pub row: &'a S::Row,
    pub source: &'a S,
    pub snapshot: &'a Snapshot,
    pub styles: &'a Styles,
    pub width: u16,
}

impl<S: RowSource> CellContext<'_, S> {
    pub fn text(&self, text: impl Into<String>) -> Line<'static> {
        let text = text.into();
        self.styled(if text == units::UNKNOWN { StyleRole::Dim } else { StyleRole::Text }, text)
    }

    pub fn dim(&self, text: impl Into<String>) -> Line<'static> {
        self.styled(StyleRole::Dim, text)
    }

    pub fn styled(&self, role: StyleRole, text: impl Into<String>) -> Line<'static> {
        self.styles.span(role, text.into()).into()
    }

    pub fn known<T>(&self, value: Option<T>, format: impl FnOnce(T) -> String) -> Line<'static> {
        self.text(units::or_unknown(value, format))
    }
}

type CellRenderer<S> = fn(&CellContext<S>) -> Line<'static>;
type SortKeyFn<S> = for<'a> fn(&'a <S as RowSource>::Row, &'a S) -> SortKey<'a>;

pub struct Column<S: RowSource> {
    pub title: &'static str,
    pub(super) render: CellRenderer<S>,
    pub(super) sort_key: Option<SortKeyFn<S>>,
    pub(super) applies: fn(&S) -> bool,
    pub(super) is_right_aligned: bool,
    pub(super) min_width: u16,
    pub(super) max_width: u16,
    pub(super) drop_order: u8,
}

impl<S: RowSource> Column<S> {
    pub const fn left(title: &'static str, width: u16, render: CellRenderer<S>) -> Self {
        let (min_width, max_width) = (width, width);
        Self {
            title,
            render,
            sort_key: None,
            applies: |_| true,
            is_right_aligned: false,
            min_width,
            max_width,
            drop_order: 0,
        }
    }

    pub const fn right(title: &'static str, width: u16, render: CellRenderer<S>) -> Self {
        Self { is_right_aligned: true, ..Self::left(title, width, render) }
    }

    pub const fn max_width(self, max_width: u16) -> Self {
        Self { max_width, ..self }
    }

    /// Lets a narrow table drop this column. The highest `drop_order` goes first.
    pub const fn optional(self, drop_order: u8) -> Self {
        Self { drop_order, ..self }
    }

    /// Leaves the column out when it has nothing to say about the current rows.
    pub const fn only_if(self, applies: fn(&S) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub const fn sortable(self, sort_key: SortKeyFn<S>) -> Self {
        Self { sort_key: Some(sort_key), ..self }
    }
}
