//! One call site: its allocation totals, the stacks that lead to it, and its live buffers.

use ratatui::layout::Rect;

use super::buffer_list::BufferList;
use super::{owners, stacks};
use crate::analysis::sites::{self, Site};
use crate::model::{CountAndBytes, ProcessId, Snapshot, kernel_ids};
use crate::ui::canvas::Canvas;
use crate::ui::page::{List, ScreenPage};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::layout::{self, HeightRequest};
use crate::ui::widgets::table::TableView;
use crate::ui::widgets::text_view::{TextContent, TextView};
use crate::units;

const MAX_STACKS: usize = 20;

struct SiteDetail {
    process: ProcessId,
    /// The id of one of the site's stacks, which identifies the site.
    stack: u32,
    name: String,
    details: TextView,
    buffers: TableView<BufferList>,
}

pub fn open(process: ProcessId, stack: u32) -> Box<dyn ScreenPage> {
    let details = TextView::new(move |content, snapshot| match find(snapshot, process, stack) {
        Some(site) => write(content, snapshot, &site),
        None => content.text(StyleRole::Dim, "This site is no longer listed."),
    });
    Box::new(SiteDetail {
        process,
        stack,
        name: String::new(),
        details,
        buffers: TableView::default(),
    })
}

fn find(snapshot: &Snapshot, process: ProcessId, stack: u32) -> Option<Site<'_>> {
    let is_match =
        |site: &Site| site.process == process && site.stacks.iter().any(|it| it.id == stack);
    sites::group(snapshot).into_iter().find(is_match)
}

impl ScreenPage for SiteDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.details, &mut self.buffers]
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        let site = find(snapshot, self.process, self.stack);
        site.iter().for_each(|site| self.name = site.name());
        let stacks = site.into_iter().flat_map(|site| site.stacks);
        self.buffers.source.stacks = Some(stacks.map(|stack| (stack.process, stack.id)).collect());
        self.lists().into_iter().for_each(|list| list.refresh(snapshot));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let buffers = HeightRequest::between(4, self.buffers.height().min(area.height * 2 / 5));
        let [details, buffers] =
            layout::stack(area, [HeightRequest::exactly(5).growing(1), buffers]);
        self.details.draw(
            canvas,
            details,
            Border::new(StyleRole::BuffersBorder, "Site").summary(self.name.clone()),
        );
        self.buffers.draw(
            canvas,
            buffers,
            Border::new(StyleRole::BuffersBorder, "Its live buffers"),
        );
    }
}

pub fn bytes_in_buffers(total: CountAndBytes) -> String {
    format!("{} in {}", units::bytes(total.bytes), units::plural(total.count, "buffer", "buffers"))
}

fn write(content: &mut TextContent, snapshot: &Snapshot, site: &Site) {
    content.field("Program", owners::label_of(snapshot, site.process));
    content.field("Live", bytes_in_buffers(site.stats.live));
    let peak = units::or_unknown(snapshot.process(site.process), |it| units::bytes(it.peak_bytes));
    content.field(
        "At the peak",
        format!("{}, of the program's {peak}", bytes_in_buffers(site.stats.at_peak)),
    );
    content.field("Created", bytes_in_buffers(site.stats.created));
    let mut kernels: Vec<_> = site
        .stacks
        .iter()
        .flat_map(|stack| kernel_ids(&stack.kernels, &stack.kernel_variants))
        .collect();
    kernels.sort_unstable();
    kernels.dedup();
    stacks::write_kernels(content, kernels);
    for (stack, number) in site.stacks.iter().take(MAX_STACKS).zip(1..) {
        let live = bytes_in_buffers(stack.stats.live);
        content.heading(format!("Stack {number} of {}: {live}", site.stacks.len()));
        stacks::write(content, stack);
    }
}
