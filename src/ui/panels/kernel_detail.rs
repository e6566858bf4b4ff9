//! One kernel: its timings, work sizes, resources and build.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use ratatui::layout::Rect;

use super::common::WIDE;
use super::{buffer_detail, latency, owners, site_detail, stacks};
use crate::analysis::kernel_source;
use crate::model::{
    Build, CountAndBytes, DeviceId, Kernel, KernelArgument, KernelId, KernelVariant, Nanos,
    ProcessId, Shape, Snapshot, WorkSize,
};
use crate::ui::baseline::{self, BaselineSnapshot};
use crate::ui::canvas::Canvas;
use crate::ui::page::{List, ScreenPage};
use crate::ui::styles::{GradientRole, StyleRole};
use crate::ui::widgets::border::Border;
use crate::ui::widgets::histogram;
use crate::ui::widgets::history::HistoryChart;
use crate::ui::widgets::layout::{self, HeightRequest};
use crate::ui::widgets::text_view::{TextContent, TextView};
use crate::units;

const MAX_BUFFERS: usize = 16;

#[derive(Clone)]
struct KernelIdentity {
    process: ProcessId,
    device: DeviceId,
    id: KernelId,
}

impl KernelIdentity {
    fn find<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Kernel> {
        snapshot.kernels.iter().find(|kernel| {
            (kernel.process, kernel.device) == (self.process, self.device) && kernel.is(&self.id)
        })
    }
}

struct KernelDetail {
    identity: KernelIdentity,
    details: TextView,
    baseline: Option<Rc<BaselineSnapshot>>,
}

pub fn open(kernel: &Kernel, baseline: Option<Rc<BaselineSnapshot>>) -> Box<dyn ScreenPage> {
    let identity =
        KernelIdentity { process: kernel.process, device: kernel.device, id: kernel.id() };
    let (target, old, listing) = (identity.clone(), baseline.clone(), OnceCell::new());
    let details = TextView::new(move |content, snapshot| match target.find(snapshot) {
        Some(kernel) => {
            write_name(content, snapshot, kernel);
            write_times(content, kernel);
            old.iter().for_each(|old| write_changes(content, snapshot, kernel, old));
            stacks::write_callers(content, kernel);
            write_arguments(content, kernel);
            write_sizes_and_resources(content, kernel);
            write_buffers(content, snapshot, kernel);
            if let Some(build) = kernel_source::build_of(snapshot, kernel) {
                let find = || {
                    kernel_source::of(snapshot, kernel)
                        .map(|it| (it.text.to_owned(), it.first_line))
                };
                write_build(content, build, listing.get_or_init(find).as_ref());
            }
        }
        None => content.text(StyleRole::Dim, "This kernel is no longer listed."),
    });
    Box::new(KernelDetail { identity, details, baseline })
}

impl ScreenPage for KernelDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.details]
    }

    fn kernel<'a>(&'a mut self, snapshot: &'a Snapshot) -> Option<&'a Kernel> {
        self.identity.find(snapshot)
    }

    fn device(&self, _: &Snapshot) -> Option<DeviceId> {
        Some(self.identity.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let kernel = self.identity.find(canvas.snapshot);
        let charts =
            HeightRequest::between(7, (area.height / 3).clamp(8, 16)).only_if(kernel.is_some());
        let [details, charts] = layout::stack(area, [HeightRequest::exactly(5).growing(1), charts]);
        let owner = owners::label_of(canvas.snapshot, self.identity.process);
        let border = Border::new(StyleRole::KernelsBorder, format!("Kernel {}", self.identity.id))
            .summary(format!("{owner} on {}", self.identity.device));
        self.details.draw(canvas, details, border);
        if let Some(kernel) = kernel {
            draw_charts(canvas, charts, kernel, self.baseline.as_deref());
        }
    }
}

/// One of a kernel's times, marked if it is an estimate.
pub fn time(kernel: &Kernel, time: Option<Nanos>) -> String {
    units::estimate(units::or_unknown(time, units::duration), kernel.is_estimated())
}

pub fn draw_charts(
    canvas: &mut Canvas,
    area: Rect,
    kernel: &Kernel,
    old: Option<&BaselineSnapshot>,
) {
    let has_rate = area.width >= WIDE && kernel.launches_per_second.latest().is_some();
    let [durations, rest] = layout::split(area, if has_rate { 40 } else { 56 });
    let [phases, rate] = layout::split(rest, if has_rate { 55 } else { 100 });
    let border = Border::new(StyleRole::KernelsBorder, "Duration")
        .summary(kernel.label())
        .bottom_right(format!("{} timed", units::grouped(kernel.timed)));
    let change = old.and_then(|old| baseline::median(old.kernel_changes(canvas.snapshot, kernel)));
    let before = change.as_ref().map(|change| &change.durations[0]);
    let legend = before.map(|_| histogram::baseline_legend(canvas.styles));
    let inside = border.bottom_left(legend.unwrap_or_default()).draw(canvas, durations);
    histogram::draw(canvas, inside, &kernel.phases.running, before);
    latency::draw_phases(canvas, phases, &kernel.phases);
    let series = Some(&kernel.launches_per_second);
    let format = |rate| format!("{}/s", units::count(rate));
    let chart = HistoryChart { series, limit: None, gradient: GradientRole::Latency, format };
    chart.draw_titled(canvas, rate, Border::new(StyleRole::KernelsBorder, "Launches"));
}

/// The name where the title has less than all of it, and what tells its variants apart.
fn write_name(content: &mut TextContent, snapshot: &Snapshot, kernel: &Kernel) {
    let name = KernelVariant::FIRST.full_label(&kernel.name);
    if kernel.label() != kernel.full_label() {
        content.field("Name", &name);
    }
    if name != kernel.name {
        content.field("Mangled", &kernel.name);
    }
    let is_sibling = |other: &&Kernel| other.name == kernel.name && other.variant != kernel.variant;
    if let Some(other) = snapshot.kernels.iter().filter(is_sibling).min_by_key(|it| it.variant) {
        let builds =
            kernel_source::build_of(snapshot, kernel).zip(kernel_source::build_of(snapshot, other));
        let difference = match builds {
            Some((own, other)) if own.options == other.options => "source",
            Some((own, other)) if own.source == other.source => "build options",
            Some(_) => "source and build options",
            None => "source or build options",
        };
        let (own, other) = (kernel.variant.0, other.variant.0);
        content
            .field("Variant", format!("#{own}, which differs from #{other} in its {difference}"));
    }
}

pub fn write_times(content: &mut TextContent, kernel: &Kernel) {
    let [launches, timed, rejected] =
        [kernel.launches, kernel.timed, kernel.rejected].map(units::grouped);
    content.field("Launches", format!("{launches}, of which {timed} timed"));
    let role = if kernel.rejected > 0 { StyleRole::Warning } else { StyleRole::Text };
    content.styled_field(role, "Rejected", format!("{rejected} with impossible timestamps"));
    let running = &kernel.phases.running;
    let [total, mean, min, p50, p90, p99, max] = [
        kernel.total_ns,
        running.mean().map(|mean| mean.round() as Nanos),
        running.min(),
        kernel.p50_ns,
        kernel.p90_ns,
        kernel.p99_ns,
        kernel.max_ns,
    ]
    .map(|value| time(kernel, value));
    content.field("Total", format!("{total}  mean {mean}  min {min}  max {max}"));
    content.field("Percentiles", format!("p50 {p50}  p90 {p90}  p99 {p99}"));
}

fn write_changes(
    content: &mut TextContent,
    snapshot: &Snapshot,
    kernel: &Kernel,
    old: &BaselineSnapshot,
) {
    content.heading(format!("Since {}", old.name));
    if !old.has_kernel(kernel) {
        content.text(StyleRole::Warning, "The baseline has no kernel of this name.");
    }
    for change in old.kernel_changes(snapshot, kernel) {
        let [before, now] = [change.old, change.new].map(|value| change.text(value));
        let counts = change.count_change().map(|counts| format!(", {counts}")).unwrap_or_default();
        let verdict = format!("{} (ratio {}{counts})", change.verdict_text(), change.range_text());
        let text = format!("{before} → {now}: {verdict}");
        content.styled_field(baseline::role(&change), change.metric.name(), text);
    }
}

fn write_arguments(content: &mut TextContent, kernel: &Kernel) {
    content.heading("Arguments of the latest launch");
    let type_name =
        |argument: &KernelArgument| argument.type_name.clone().unwrap_or("unknown".into());
    let widest = kernel.arguments.iter().map(|it| type_name(it).chars().count()).max().unwrap_or(0);
    for (index, argument) in kernel.arguments.iter().enumerate() {
        let label = format!("{index} {}", argument.name.as_deref().unwrap_or_default());
        content.field(label, format!("{:widest$}  {}", type_name(argument), argument.value));
    }
    if kernel.arguments.iter().any(|argument| argument.name.is_none()) {
        content.text(StyleRole::Dim, "Build with -cl-kernel-arg-info to get names and types.");
    }
}

fn write_sizes_and_resources(content: &mut TextContent, kernel: &Kernel) {
    content.heading("Work sizes (global / local)");
    let mut shapes: Vec<_> = kernel.shapes.iter().collect();
    shapes.sort_by_key(|shape| Reverse(shape.launches));
    shapes.into_iter().for_each(|shape| write_shape(content, shape));

    content.heading("Resources");
    if kernel.builds > 1 {
        let builds = units::grouped(kernel.builds);
        let note = format!("{builds} builds share these times. What follows is of the latest.");
        content.text(StyleRole::Warning, &note);
    }
    let resources = kernel.resources;
    content
        .field("Work-group limit", units::or_unknown(resources.work_group_limit, units::grouped));
    content
        .field("Private memory", units::or_unknown(resources.private_memory_bytes, units::bytes));
    content.field("Local memory", units::or_unknown(resources.local_memory_bytes, units::bytes));
}

fn write_buffers(content: &mut TextContent, snapshot: &Snapshot, kernel: &Kernel) {
    content.heading("Its live buffers");
    let mut buffers: Vec<_> = snapshot.buffers_of(kernel).collect();
    buffers.sort_unstable_by_key(|buffer| (Reverse(buffer.size_bytes), buffer.id));
    for buffer in buffers.iter().take(MAX_BUFFERS) {
        let origin = buffer_detail::origin(buffer).unwrap_or_default();
        content.field(
            format!("#{}", buffer.id),
            format!("{:9} {origin}", units::bytes(buffer.size_bytes)),
        );
    }
    if let more @ 1.. = buffers.len().saturating_sub(MAX_BUFFERS) {
        content.text(StyleRole::Dim, &format!("and {} smaller", units::grouped(more as u64)));
    }
    content.heading("Where its buffers were created");
    // A library reaches OpenCL from one site by many stacks.
    let mut sites = BTreeMap::<String, CountAndBytes>::new();
    for stack in snapshot.stacks_of(kernel) {
        let site = units::or_unknown(stack.site.as_deref(), ToString::to_string);
        sites.entry(site).or_default().add(stack.buffers_of(kernel).unwrap_or(stack.stats.created));
    }
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|(_, total)| Reverse(total.bytes));
    for (site, total) in sites.into_iter().take(MAX_BUFFERS) {
        content.text(StyleRole::Text, &format!("{site}: {}", site_detail::bytes_in_buffers(total)));
    }
}

fn write_shape(content: &mut TextContent, shape: &Shape) {
    let label = match shape.work_size {
        Some(WorkSize { global, local }) => format!("{} / {}", extent(global), extent(local)),
        None => "other sizes".to_owned(),
    };
    let [p50, p99] = [0.5, 0.99].map(|fraction| {
        let time = units::or_unknown(shape.running.quantile(fraction), units::duration);
        units::estimate(time, shape.timed < shape.launches)
    });
    let launches = units::plural(shape.launches, "launch", "launches");
    content.field(label, format!("{launches}  p50 {p50}  p99 {p99}"));
}

fn extent(sizes: [u64; 3]) -> String {
    let used: Vec<_> = sizes.iter().take_while(|&&size| size > 0).map(u64::to_string).collect();
    if used.is_empty() { "auto".to_owned() } else { used.join("×") }
}

fn write_build(content: &mut TextContent, build: &Build, source: Option<&(String, usize)>) {
    content.heading("Build");
    content.field("Time", units::duration(build.duration_ns));
    content.field("Options", if build.options.trim().is_empty() { "none" } else { &build.options });
    content.heading("Build log");
    content.text(StyleRole::Warning, build.log.trim());
    content.heading("Source");
    if build.source_is_cut {
        content.text(StyleRole::Warning, "The source was not kept whole. A capture has all of it.");
    }
    match source {
        Some((text, first_line)) => content.listing(text, *first_line),
        None if build.source_is_cut => {}
        None => content.text(StyleRole::Dim, "The program was not made from source text."),
    }
}
