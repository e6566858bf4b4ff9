//! The table of the files in a merged snapshot.

use ratatui::text::Line;

use super::common::count_in;
use crate::model::{self, Nanos, Snapshot};
use crate::ui::filter::Filter;
use crate::ui::look::Shade;
use crate::ui::widgets::bars;
use crate::ui::widgets::table::{Cell, Column, Rank, Source};
use crate::units;

#[derive(Default)]
pub struct RankList {
    slowest: Option<Nanos>,
}

impl Source for RankList {
    type Row = model::Rank;
    type Key = (Option<u32>, String);
    const SORTED_BY: Option<&str> = Some("DEVICE TIME");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("RANK", 5, |cell| cell.known(cell.row.rank, |rank| rank.to_string()))
            .ranked(|row, _| row.rank.map_or(Rank::Unknown, |rank| Rank::Least(rank.into()))),
        Column::<Self>::left("HOST", 8, |cell| cell.known(cell.row.host.clone(), String::from))
            .up_to(24).optional(2).ranked(|row, _| row.host.as_deref().map_or(Rank::Unknown, Rank::Text)),
        Column::<Self>::left("FILE", 12, |cell| cell.dim(cell.row.file.rsplit('/').next().unwrap_or_default()))
            .up_to(40).optional(1).ranked(|row, _| Rank::Text(&row.file)),
        Column::<Self>::right("DEVICE TIME", 18, device_time)
            .up_to(40).ranked(|row, _| Rank::most(row.device_ns)),
        Column::<Self>::right("WALL", 8, |cell| cell.known(cell.row.wall_ns, units::duration))
            .optional(3).ranked(|row, _| Rank::most(row.wall_ns)),
        Column::<Self>::right("LAUNCHES", 10, |cell| cell.text(count_in(cell.row.launches, cell.width)))
            .optional(4).ranked(|row, _| Rank::Most(row.launches)),
        Column::<Self>::right("PEAK", 9, |cell| cell.text(units::bytes(cell.row.peak_bytes)))
            .optional(5).ranked(|row, _| Rank::Most(row.peak_bytes)),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [model::Rank] {
        &snapshot.ranks
    }

    fn key(&self, row: &model::Rank) -> Self::Key {
        (row.rank, row.file.clone())
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        self.slowest = snapshot.ranks.iter().filter_map(|row| row.device_ns).max();
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a model::Rank) -> bool {
        |row| filter.accepts(&format!("{} {}", row.name(), row.file))
    }
}

fn device_time(cell: &Cell<RankList>) -> Line<'static> {
    let fraction = cell
        .row
        .device_ns
        .zip(cell.source.slowest)
        .map(|(own, most)| own as f64 / most.max(1) as f64);
    bars::meter_with(cell.look, Shade::Load, fraction, &cell.row.device_time_text(), 8, cell.width)
}
