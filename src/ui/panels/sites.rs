//! The table of the places where traced programs allocate.

use std::sync::Arc;

use ratatui::text::Line;

use super::common::count_in;
use super::owners::Owners;
use super::site_detail;
use crate::analysis::sites::{self, Site};
use crate::model::{self, AllocationStats, Nanos, ProcessId, Snapshot};
use crate::ui::filter::Filter;
use crate::ui::look::Role;
use crate::ui::page::Page;
use crate::ui::widgets::bars;
use crate::ui::widgets::table::{Cell, Column, Rank, Source};
use crate::units;

pub struct Row {
    process: ProcessId,
    frame: Option<Arc<model::Frame>>,
    account: AllocationStats,
    /// Indices into the snapshot's stacks.
    stacks: Vec<usize>,
    /// The lowest id among them, which stays as more are added.
    first_stack: u32,
    /// Bytes a second, while its program runs.
    growth: Option<f64>,
    /// A site's history stops when its program ends.
    now: Nanos,
}

impl Row {
    fn site<'a>(&'a self, snapshot: &'a Snapshot) -> Site<'a> {
        let stacks = self.stacks.iter().map(|&at| &snapshot.stacks[at]).collect();
        Site { process: self.process, frame: self.frame.as_deref(), account: self.account, stacks }
    }
}

#[derive(Default)]
pub struct SiteList {
    owners: Owners,
    rows: Vec<Row>,
}

impl Source for SiteList {
    type Row = Row;
    type Key = (ProcessId, u32);
    const SORTED_BY: Option<&str> = Some("LIVE");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("SITE", 20, |cell| cell.text(cell.row.site(cell.snapshot).name()))
            .up_to(60).ranked(|row, _| {
                let frame = row.frame.as_deref();
                frame.and_then(|it| it.function.as_deref().or(it.module.as_deref())).map_or(Rank::Unknown, Rank::Text)
            }),
        Column::<Self>::left("PROCESS", 11, |cell| cell.dim(cell.source.owners.label(cell.row.process)))
            .up_to(20).optional(5).ranked(|row, list| Rank::Text(list.owners.label(row.process))),
        Column::<Self>::right("LIVE", 9, |cell| cell.text(units::bytes(cell.row.account.live.bytes)))
            .ranked(|row, _| Rank::Most(row.account.live.bytes)),
        Column::<Self>::right("COUNT", 7, |cell| cell.text(count_in(cell.row.account.live.count, cell.width)))
            .optional(3).ranked(|row, _| Rank::Most(row.account.live.count)),
        Column::<Self>::right("AT PEAK", 9, |cell| cell.text(units::bytes(cell.row.account.at_peak.bytes)))
            .optional(2).ranked(|row, _| Rank::Most(row.account.at_peak.bytes)),
        Column::<Self>::right("CREATED", 9, |cell| cell.dim(count_in(cell.row.account.created.count, cell.width)))
            .optional(6).ranked(|row, _| Rank::Most(row.account.created.count)),
        Column::<Self>::right("GROWTH", 12, growth).optional(1).ranked(|row, _| Rank::most_real(row.growth)),
        Column::<Self>::right("LAST MINUTE", 12, history).up_to(30).optional(4),
    ];

    fn rows<'a>(&'a self, _: &'a Snapshot) -> &'a [Row] {
        &self.rows
    }

    fn key(&self, row: &Row) -> Self::Key {
        (row.process, row.first_stack)
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        self.owners = Owners::of(snapshot);
        let row = |site: Site| {
            let ended = self.owners.ended_ns(site.process);
            let now = ended.unwrap_or(snapshot.now_ns);
            let stacks = site.stacks.iter();
            Row {
                process: site.process,
                frame: site.stacks[0].site.clone(),
                account: site.account,
                stacks: stacks
                    .clone()
                    .filter_map(|it| snapshot.stacks.element_offset(it))
                    .collect(),
                first_stack: stacks.map(|stack| stack.id).min().unwrap_or(0),
                growth: ended.is_none().then(|| site.growth(now)),
                now,
            }
        };
        self.rows = sites::group(snapshot).into_iter().map(row).collect();
    }

    fn has_column(&self, title: &str) -> bool {
        title != "PROCESS" || self.owners.are_several()
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Row) -> bool {
        |row| {
            let place = row.frame.as_deref().map(ToString::to_string).unwrap_or_default();
            filter.accepts(&format!("{place} {}", self.owners.label(row.process)))
        }
    }

    fn open(&self, row: &Row) -> Option<Box<dyn Page>> {
        Some(site_detail::open(row.process, row.first_stack))
    }
}

fn growth(cell: &Cell<SiteList>) -> Line<'static> {
    let Some(growth) = cell.row.growth else { return cell.text(units::UNKNOWN) };
    match growth.round() as i64 {
        0 => cell.dim("steady"),
        rate @ 1.. => cell.ink(Role::Warning, format!("+{}/s", units::bytes(rate.unsigned_abs()))),
        rate => cell.dim(format!("-{}/s", units::bytes(rate.unsigned_abs()))),
    }
}

fn history(cell: &Cell<SiteList>) -> Line<'static> {
    let history = cell.row.site(cell.snapshot).history(cell.row.now, 60);
    let history: Vec<_> = history.into_iter().map(|bytes| Some(bytes as f64)).collect();
    bars::sparkline(cell.look, &bars::thinned(&history, cell.width))
}
