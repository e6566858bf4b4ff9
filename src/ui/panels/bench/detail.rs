//! One benchmark: each of its sizes, and what it measures.

use super::{cells, charts};
use crate::model::{Benchmark, DeviceId};
use crate::report::bench;
use crate::ui::prelude::*;

struct BenchDetail(TableView<SizeList>);

pub fn open(row: &Benchmark) -> Box<dyn ScreenPage> {
    Box::new(BenchDetail(TableView::new(SizeList { device: row.device, name: row.name.clone() })))
}

impl ScreenPage for BenchDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.0]
    }

    fn device(&self, _: &Snapshot) -> Option<DeviceId> {
        Some(self.0.source.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let sizes = HeightRequest::between(4, self.0.height().min(area.height / 3 + 1));
        let explanation = HeightRequest::between(4, if area.height < 30 { 5 } else { 6 });
        let [table, chart, explanation] =
            layout::stack(area, [sizes, HeightRequest::exactly(5).growing(1), explanation]);
        let SizeList { device, name } = &self.0.source;
        let border = Border::new(StyleRole::BenchBorder, name).summary(format!("on {device}"));
        self.0.draw(canvas, table, border);
        let Some(row) = self.0.selected(canvas.snapshot) else { return };
        let [curve, samples] = layout::split(chart, if row.size_bytes.is_some() { 60 } else { 0 });
        charts::draw(canvas, curve, row);
        charts::draw_samples(canvas, samples, row);
        draw_explanation(canvas, explanation, row);
    }
}

pub fn draw_explanation(canvas: &mut Canvas, area: Rect, row: &Benchmark) {
    let (mut view, about) = (TextView::default(), bench::about(canvas.snapshot, row));
    view.set_content(move |document, _| document.clone_from(&about), canvas.snapshot);
    view.draw(canvas, area, Border::new(StyleRole::Border, "What it measures"));
}

struct SizeList {
    device: DeviceId,
    name: String,
}

impl RowSource for SizeList {
    type Row = Benchmark;
    type Key = Option<u64>;
    const SORTED_BY: Option<&str> = Some("SIZE");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("SIZE", 8, |cell| cell.known(cell.row.size_bytes, units::bytes))
            .sortable(|row, _| SortKey::descending(row.size_bytes)),
        Column::<Self>::right("MEDIAN", 12, |cell| cells::result(cell.styles, cell.row))
            .sortable(|row, _| SortKey::descending_f64(row.median)),
        Column::<Self>::right("P25", 12, |cell| figure(cell, cell.row.p25)).optional(5),
        Column::<Self>::right("P75", 12, |cell| figure(cell, cell.row.p75)).optional(6),
        Column::<Self>::right("SPREAD", 7, |cell| cell.text(cell.row.spread_text()))
            .optional(2).sortable(|row, _| SortKey::descending_f64(row.spread())),
        Column::<Self>::right("SAMPLES", 7, |cell| cell.text(units::grouped(cell.row.samples))).optional(3),
        Column::<Self>::right("REJECTED", 8, |cell| cell.dim(units::grouped(cell.row.rejected))).optional(7),
        Column::<Self>::left("CLOCK", 5, |cell| cell.dim(cells::clock(cell.row))).optional(4),
        Column::<Self>::left("STATUS", 11, |cell| cells::status(cell.styles, cell.row.status, cell.row.cached))
            .optional(1),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Benchmark] {
        &snapshot.benchmarks
    }

    fn key(&self, row: &Benchmark) -> Option<u64> {
        row.size_bytes
    }

    fn includes(&self, row: &Benchmark) -> bool {
        (row.device, &row.name) == (self.device, &self.name)
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Benchmark) -> bool {
        |row| {
            filter.accepts(&format!(
                "{} {}",
                units::or_unknown(row.size_bytes, units::bytes),
                row.status.name()
            ))
        }
    }

    fn empty_message(&self, _: &Snapshot) -> String {
        "This benchmark is no longer listed.".to_owned()
    }
}

fn figure(cell: &CellContext<SizeList>, value: Option<f64>) -> Line<'static> {
    cell.known(value, |value| cell.row.unit.text(value))
}
