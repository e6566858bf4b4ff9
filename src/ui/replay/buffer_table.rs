//! The table of a replayed launch's buffers.

use std::sync::Arc;

use super::state::SharedReplay;
use crate::replay::{BufferReport, Report, Stage, sections};
use crate::ui::prelude::*;

#[derive(Clone)]
pub struct BufferRow {
    report: Arc<Report>,
    pub index: usize,
}

impl BufferRow {
    pub fn buffer(&self) -> &BufferReport {
        &self.report.buffers[self.index]
    }
}

pub struct ReplayedBuffers {
    pub replay: SharedReplay,
    pub rows: Vec<BufferRow>,
}

impl RowSource for ReplayedBuffers {
    type Row = BufferRow;
    type Key = usize;
    const SORTED_BY: Option<&str> = None;
    const EMPTY_MESSAGE: &str = "The kernel has no buffers.";
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("NAME", 8, |cell| toned(cell, cell.row.buffer().name.clone())).max_width(24),
        Column::<Self>::left("TYPE", 8, |cell| cell.dim(&cell.row.buffer().type_name)).optional(2),
        Column::<Self>::right("SIZE", 9, |cell| cell.text(units::bytes(cell.row.buffer().bytes))).optional(3),
        Column::<Self>::right("CHANGED", 7, changed).optional(1),
        Column::<Self>::right("DIFFER", 6, differing)
            .only_if(|list| list.rows.iter().any(|row| row.buffer().difference.is_some())),
        Column::<Self>::left("VALUES", 20, values).max_width(200).optional(4),
    ];

    fn rows<'a>(&'a self, _: &'a Snapshot) -> &'a [BufferRow] {
        &self.rows
    }

    fn key(&self, row: &BufferRow) -> usize {
        row.index
    }

    fn prepare(&mut self, _: &Snapshot) {
        let Some(report) = self.replay.report() else { return };
        let notable = (0..report.buffers.len()).filter(|&index| report.buffers[index].is_notable());
        self.rows = notable.map(|index| BufferRow { report: Arc::clone(&report), index }).collect();
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a BufferRow) -> bool {
        |row| filter.accepts_parts(&[&row.buffer().name, &row.buffer().type_name])
    }
}

type Cell<'a> = CellContext<'a, ReplayedBuffers>;

/// In the colour of an error if the buffer does not match.
fn toned(cell: &Cell, text: String) -> Line<'static> {
    cell.styled(if cell.row.buffer().matches() { StyleRole::Text } else { StyleRole::Error }, text)
}

fn changed(cell: &Cell) -> Line<'static> {
    let buffer = cell.row.buffer();
    cell.text(units::percent(buffer.changed_bytes as f64 / buffer.bytes.max(1) as f64))
}

fn differing(cell: &Cell) -> Line<'static> {
    let buffer = cell.row.buffer();
    let values = buffer.difference.as_ref().map_or(0, |it| it.values) as f64;
    toned(cell, units::or_unknown(buffer.contents(Stage::Replayed), |_| units::count(values)))
}

fn values(cell: &Cell) -> Line<'static> {
    let mut stages = [Stage::Replayed, Stage::After, Stage::Before].into_iter();
    let latest = stages.find_map(|stage| cell.row.buffer().statistics(stage));
    let Some(statistics) = latest else { return Line::default() };
    let is_finite = statistics.nans + statistics.infinities == 0;
    let role = if is_finite { StyleRole::Text } else { StyleRole::Warning };
    cell.styled(role, sections::statistics_text(statistics))
}
