//! A table's columns, and how they share its width.

use ratatui::text::Line;

use super::Source;
use crate::model::Snapshot;
use crate::ui::look::{Look, Role};
use crate::units;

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

/// A row's place in a column's order. Unknown values come last in both directions.
#[derive(Clone, Copy)]
pub enum Rank<'a> {
    /// The largest first.
    Most(u64),
    /// The smallest first.
    Least(u64),
    Text(&'a str),
    Unknown,
}

impl Rank<'_> {
    pub fn most(value: Option<u64>) -> Self {
        value.map_or(Self::Unknown, Self::Most)
    }

    /// The bits of a float that is not negative are in the same order as its value.
    pub fn most_real(value: Option<f64>) -> Self {
        Self::most(value.map(|value| value.max(0.0).abs().to_bits()))
    }
}

type Fill<S> = fn(&Cell<S>) -> Line<'static>;
type Ranker<S> = for<'a> fn(&'a <S as Source>::Row, &'a S) -> Rank<'a>;

pub struct Column<S: Source> {
    pub title: &'static str,
    pub(super) fill: Fill<S>,
    pub(super) rank: Option<Ranker<S>>,
    pub(super) is_right_aligned: bool,
    least: u16,
    most: u16,
    drop_order: u8,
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

/// The index, offset and width of each column that fits. Widths do not depend on the cells, so
/// numbers stay where they are.
pub(super) fn fit<S: Source>(source: &S, room: u16, kept: Option<usize>) -> Vec<(usize, u16, u16)> {
    let columns = S::COLUMNS;
    let listed = columns.iter().enumerate().filter(|(_, column)| source.has_column(column.title));
    let mut widths: Vec<_> = listed.map(|(index, column)| (index, column.least)).collect();
    let needed = |widths: &[(usize, u16)], gap: u16| {
        widths.iter().map(|&(_, width)| width + gap).sum::<u16>().saturating_sub(gap)
    };
    while needed(&widths, 2) > room && widths.len() > 1 {
        let order = |&(index, _): &(usize, u16)| (Some(index) != kept, columns[index].drop_order);
        let dropped = (0..widths.len()).max_by_key(|&at| order(&widths[at]));
        widths.remove(dropped.expect("there are columns"));
    }
    let mut spare = room.saturating_sub(needed(&widths, 2));
    loop {
        let before = spare;
        for (index, width) in &mut widths {
            let Column { least, most, .. } = columns[*index];
            let more = ((most - least) / 16 + 1).min(most - *width).min(spare);
            *width += more;
            spare -= more;
        }
        if spare == before {
            break;
        }
    }
    let gap = 2 + (spare / (widths.len() as u16).max(2).saturating_sub(1)).min(4);
    let mut offset = 0;
    let place = |(index, width): (usize, u16)| {
        offset += width + gap;
        (index, offset - width - gap, width.min(room))
    };
    widths.into_iter().map(place).collect()
}
