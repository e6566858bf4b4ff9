//! One benchmark: each of its sizes, and what it measures.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{cells, charts};
use crate::analysis::curves;
use crate::model::{BenchStatus, Benchmark, DeviceId, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::filter::Filter;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::prose;
use crate::ui::widgets::table::{Cell, Column, Rank, Source, Table};
use crate::units;

struct Detail(Table<Sizes>);

pub fn open(row: &Benchmark) -> Box<dyn Page> {
    Box::new(Detail(Table::new(Sizes { device: row.device, name: row.name.clone() })))
}

impl Page for Detail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.0]
    }

    fn device(&self, _: &Snapshot) -> Option<DeviceId> {
        Some(self.0.source.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let sizes = Rows::between(4, self.0.height().min(area.height / 3 + 1));
        let about = Rows::between(4, if area.height < 30 { 5 } else { 6 });
        let [table, chart, about] =
            layout::stack(area, [sizes, Rows::exactly(5).growing(1), about]);
        let Sizes { device, name } = &self.0.source;
        let frame = Frame::new(Role::BenchBorder, name).summary(format!("on {device}"));
        self.0.draw(canvas, table, frame);
        let Some(row) = self.0.selected(canvas.snapshot) else { return };
        let [curve, samples] = layout::split(chart, if row.size_bytes.is_some() { 60 } else { 0 });
        charts::draw(canvas, curve, row);
        charts::draw_samples(canvas, samples, row);
        draw_about(canvas, about, row);
    }
}

/// What is particular to the result comes first, since a small box cuts off the rest.
pub fn draw_about(canvas: &mut Canvas, area: Rect, row: &Benchmark) {
    let look = canvas.look;
    let day = row.measured_at.as_deref().and_then(|time| time.split('T').next());
    let cached = format!("cached on {}", day.unwrap_or("an earlier run"));
    let frame = Frame::new(Role::Border, "What it measures");
    let inside = frame.foot_corner(if row.cached { &cached } else { "" }).draw(canvas, area);
    let curves = curves::all(canvas.snapshot, row.device);
    let curve = curves.iter().find(|curve| curve.name == row.name);
    let paragraphs = [
        (if row.status == BenchStatus::Ok { Role::Dim } else { Role::Warning }, row.note.clone()),
        (Role::Text, row.explanation().map(str::to_owned)),
        (Role::Good, curve.map(curves::Curve::summary)),
    ];
    let mut lines = Vec::new();
    for (role, text) in paragraphs {
        let rows = prose::wrap(&text.unwrap_or_default(), inside.width);
        lines.extend(rows.into_iter().map(|row| Line::from(look.ink(role, row))));
    }
    canvas.lines(inside, lines);
}

struct Sizes {
    device: DeviceId,
    name: String,
}

impl Source for Sizes {
    type Row = Benchmark;
    type Key = Option<u64>;
    const SORTED_BY: Option<&str> = Some("SIZE");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("SIZE", 8, |cell| cell.known(cell.row.size_bytes, units::bytes))
            .ranked(|row, _| Rank::most(row.size_bytes)),
        Column::<Self>::right("MEDIAN", 12, |cell| cells::result(cell.look, cell.row))
            .ranked(|row, _| Rank::most_real(row.median)),
        Column::<Self>::right("P25", 12, |cell| figure(cell, cell.row.p25)).optional(5),
        Column::<Self>::right("P75", 12, |cell| figure(cell, cell.row.p75)).optional(6),
        Column::<Self>::right("SPREAD", 7, |cell| cell.text(cell.row.spread_text()))
            .optional(2).ranked(|row, _| Rank::most_real(row.spread())),
        Column::<Self>::right("SAMPLES", 7, |cell| cell.text(units::grouped(cell.row.samples))).optional(3),
        Column::<Self>::right("REJECTED", 8, |cell| cell.dim(units::grouped(cell.row.rejected))).optional(7),
        Column::<Self>::left("CLOCK", 5, |cell| cell.dim(cells::clock(cell.row))).optional(4),
        Column::<Self>::left("STATUS", 11, |cell| cells::status(cell.look, cell.row.status, cell.row.cached))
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

    fn when_empty(&self, _: &Snapshot) -> String {
        "This benchmark is no longer listed.".to_owned()
    }
}

fn figure(cell: &Cell<Sizes>, value: Option<f64>) -> Line<'static> {
    cell.known(value, |value| cell.row.unit.text(value))
}
