//! Panel 7: what is wrong with the traced programs, and what to try.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::common::how_to_trace;
use super::owners::{self, Owners};
use super::{stacks, wall_time};
use crate::model::{self, Finding, ProcessId, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::filter::Filter;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::sheet;
use crate::ui::widgets::table::{Cell, Column, Rank, Source, Table};
use crate::units;

struct Findings {
    findings: Table<FindingList>,
    about: Document,
    /// The one that `about` tells of.
    told: Option<Finding>,
}

pub fn open() -> Box<dyn Page> {
    Box::new(Findings { findings: Table::default(), about: Document::new(|_, _| {}), told: None })
}

impl Page for Findings {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.findings, &mut self.about]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let selected = self.findings.selected(canvas.snapshot).cloned();
        let frame = Frame::new(Role::FindingsBorder, "Findings");
        let Some(finding) = selected else { return self.findings.draw(canvas, area, frame) };
        let table = Rows::between(4, self.findings.height().min(area.height * 2 / 5));
        let time = Rows::exactly(7).only_if(area.height >= 32);
        let [table, about, time] = layout::stack(area, [table, Rows::exactly(3).growing(1), time]);
        wall_time::draw(canvas, time, canvas.snapshot.process(finding.process));
        self.findings.draw(canvas, table, frame.foot_corner("the most at stake first"));
        let frame = Frame::new(Role::FindingsBorder, &finding.rule);
        if self.told.replace(finding.clone()).as_ref() != Some(&finding) {
            let author = move |content: &mut Content, now: &Snapshot| write(content, now, &finding);
            self.about.rewrite(author, canvas.snapshot);
        }
        self.about.draw(canvas, about, frame);
    }
}

fn about(time_ns: u64) -> String {
    units::estimate(units::duration(time_ns), true)
}

fn stake(finding: &Finding) -> Option<String> {
    let parts = [finding.time_ns.map(about), finding.bytes.map(units::bytes)];
    parts.into_iter().flatten().reduce(|time, bytes| format!("{time}, {bytes}"))
}

fn write(content: &mut Content, snapshot: &Snapshot, finding: &Finding) {
    content.fact("Evidence", &finding.message);
    finding.advice.iter().for_each(|advice| content.marked_fact(Role::Good, "Try", advice));
    finding.place.iter().for_each(|place| content.fact("Place", place));
    stake(finding)
        .into_iter()
        .for_each(|stake| content.marked_fact(Role::Warning, "At stake", stake));
    let process = snapshot.process(finding.process);
    process.into_iter().for_each(|process| content.fact("Program", owners::label(process)));
    if let Some(stack) = finding.stack.and_then(|id| snapshot.stack(finding.process, id)) {
        content.heading("Stack");
        stacks::write(content, stack);
    }
}

#[derive(Default)]
struct FindingList {
    owners: Owners,
}

impl Source for FindingList {
    type Row = Finding;
    type Key = (String, Option<String>, ProcessId);
    const SORTED_BY: Option<&str> = Some("AT STAKE");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("RULE", 18, |cell| cell.ink(Role::Warning, &cell.row.rule))
            .ranked(|row, _| Rank::Text(&row.rule)),
        Column::<Self>::right("AT STAKE", 9, most_at_stake).optional(1).ranked(|row, _| Rank::most(row.at_stake())),
        Column::<Self>::left("PROCESS", 11, |cell| cell.dim(cell.source.owners.label(cell.row.process)))
            .up_to(20).optional(2).ranked(|row, list| Rank::Text(list.owners.label(row.process))),
        Column::<Self>::left("PLACE", 14, |cell| cell.known(cell.row.place.clone(), String::from))
            .up_to(44).ranked(|row, _| row.place.as_deref().map_or(Rank::Unknown, Rank::Text)),
        Column::<Self>::left("EVIDENCE", 50, |cell| cell.dim(&cell.row.message)).up_to(200).optional(3),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Finding] {
        &snapshot.findings
    }

    fn key(&self, finding: &Finding) -> Self::Key {
        (finding.rule.clone(), finding.place.clone(), finding.process)
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        self.owners = Owners::of(snapshot);
    }

    fn has_column(&self, title: &str) -> bool {
        title != "PROCESS" || self.owners.are_several()
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Finding) -> bool {
        |finding| {
            filter.accepts(&format!(
                "{} {} {}",
                finding.rule,
                finding.message,
                self.owners.label(finding.process)
            ))
        }
    }

    fn how_to_fill(&self, snapshot: &Snapshot) -> &'static str {
        how_to_trace(snapshot)
    }

    fn when_empty(&self, snapshot: &Snapshot) -> String {
        match snapshot.processes.iter().any(|process| process.role == model::Role::Traced) {
            true => "Nothing stands out: no leak, failed call or dominant overhead was found.",
            false => "Findings say what a traced program leaks, and why its device is idle.",
        }
        .to_owned()
    }

    fn open(&self, finding: &Finding) -> Option<Box<dyn Page>> {
        let (title, finding) = (format!("Finding {}", finding.rule), finding.clone());
        Some(sheet::open(Role::FindingsBorder, title, move |to, now| write(to, now, &finding)))
    }
}

fn most_at_stake(cell: &Cell<FindingList>) -> Line<'static> {
    let Finding { time_ns, bytes, .. } = *cell.row;
    if time_ns >= bytes { cell.known(time_ns, about) } else { cell.known(bytes, units::bytes) }
}
