//! One call site: its account, the stacks that lead to it, and its live buffers.

use ratatui::layout::Rect;

use super::buffer_list::BufferList;
use super::{owners, stacks};
use crate::analysis::sites::{self, Site};
use crate::model::{CountAndBytes, ProcessId, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::Table;
use crate::units;

const MOST_STACKS: usize = 20;

struct SiteDetail {
    process: ProcessId,
    /// One of its stacks.
    stack: u32,
    name: String,
    facts: Document,
    buffers: Table<BufferList>,
}

pub fn open(process: ProcessId, stack: u32) -> Box<dyn Page> {
    let facts = Document::new(move |content, snapshot| match find(snapshot, process, stack) {
        Some(site) => write(content, snapshot, &site),
        None => content.text(Role::Dim, "This site is no longer listed."),
    });
    Box::new(SiteDetail { process, stack, name: String::new(), facts, buffers: Table::default() })
}

fn find(snapshot: &Snapshot, process: ProcessId, stack: u32) -> Option<Site<'_>> {
    let is_it =
        |site: &Site| site.process == process && site.stacks.iter().any(|it| it.id == stack);
    sites::group(snapshot).into_iter().find(is_it)
}

impl Page for SiteDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.facts, &mut self.buffers]
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        let site = find(snapshot, self.process, self.stack);
        site.iter().for_each(|site| self.name = site.name());
        let stacks = site.into_iter().flat_map(|site| site.stacks);
        self.buffers.source.stacks = Some(stacks.map(|stack| (stack.process, stack.id)).collect());
        self.lists().into_iter().for_each(|list| list.refresh(snapshot));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let buffers = Rows::between(4, self.buffers.height().min(area.height * 2 / 5));
        let [facts, buffers] = layout::stack(area, [Rows::exactly(5).growing(1), buffers]);
        self.facts.draw(
            canvas,
            facts,
            Frame::new(Role::BuffersBorder, "Site").summary(self.name.clone()),
        );
        self.buffers.draw(canvas, buffers, Frame::new(Role::BuffersBorder, "Its live buffers"));
    }
}

pub fn tally(tally: CountAndBytes) -> String {
    format!("{} in {}", units::bytes(tally.bytes), units::plural(tally.count, "buffer", "buffers"))
}

fn write(content: &mut Content, snapshot: &Snapshot, site: &Site) {
    content.fact("Program", owners::label_of(snapshot, site.process));
    content.fact("Live", tally(site.account.live));
    let peak = units::or_unknown(snapshot.process(site.process), |it| units::bytes(it.peak_bytes));
    content
        .fact("At the peak", format!("{}, of the program's {peak}", tally(site.account.at_peak)));
    content.fact("Created", tally(site.account.created));
    let mut kernels: Vec<_> =
        site.stacks.iter().flat_map(|stack| &stack.kernels).cloned().collect();
    kernels.sort_unstable();
    kernels.dedup();
    stacks::write_kernels(content, &kernels);
    for (stack, number) in site.stacks.iter().take(MOST_STACKS).zip(1..) {
        let live = tally(stack.account.live);
        content.heading(format!("Stack {number} of {}: {live}", site.stacks.len()));
        stacks::write(content, stack);
    }
}
