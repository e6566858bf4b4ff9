//! One kernel: its timings, work sizes, resources and build.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use ratatui::layout::Rect;

use super::common::WIDE;
use super::{buffer_detail, latency, owners, site_detail};
use crate::analysis::source;
use crate::model::{Build, DeviceId, Kernel, Nanos, ProcessId, Shape, Snapshot, WorkSize};
use crate::ui::baseline::{self, Baseline};
use crate::ui::canvas::Canvas;
use crate::ui::look::{Role, Shade};
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::histogram;
use crate::ui::widgets::history::Chart;
use crate::ui::widgets::layout::{self, Rows};
use crate::units;

const MOST_BUFFERS: usize = 16;

#[derive(Clone)]
struct Subject {
    process: ProcessId,
    device: DeviceId,
    name: String,
}

impl Subject {
    fn find<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Kernel> {
        snapshot.kernels.iter().find(|kernel| {
            (kernel.process, kernel.device, &kernel.name) == (self.process, self.device, &self.name)
        })
    }
}

struct KernelDetail {
    subject: Subject,
    facts: Document,
    baseline: Option<Rc<Baseline>>,
}

pub fn open(kernel: &Kernel, baseline: Option<Rc<Baseline>>) -> Box<dyn Page> {
    let subject =
        Subject { process: kernel.process, device: kernel.device, name: kernel.name.clone() };
    let (sought, old, listing) = (subject.clone(), baseline.clone(), OnceCell::new());
    let facts = Document::new(move |content, snapshot| match sought.find(snapshot) {
        Some(kernel) => {
            write_times(content, kernel);
            old.iter().for_each(|old| write_changes(content, snapshot, kernel, old));
            write_makeup(content, kernel);
            write_buffers(content, snapshot, kernel);
            if let Some(build) = source::build_of(snapshot, kernel) {
                let find =
                    || source::of(snapshot, kernel).map(|it| (it.text.to_owned(), it.first_line));
                write_build(content, build, listing.get_or_init(find).as_ref());
            }
        }
        None => content.text(Role::Dim, "This kernel is no longer listed."),
    });
    Box::new(KernelDetail { subject, facts, baseline })
}

impl Page for KernelDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.facts]
    }

    fn device(&self, _: &Snapshot) -> Option<DeviceId> {
        Some(self.subject.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let kernel = self.subject.find(canvas.snapshot);
        let charts = Rows::between(7, (area.height / 3).clamp(8, 16)).only_if(kernel.is_some());
        let [facts, charts] = layout::stack(area, [Rows::exactly(5).growing(1), charts]);
        let owner = owners::label_of(canvas.snapshot, self.subject.process);
        let frame = Frame::new(Role::KernelsBorder, format!("Kernel {}", self.subject.name))
            .summary(format!("{owner} on {}", self.subject.device));
        self.facts.draw(canvas, facts, frame);
        if let Some(kernel) = kernel {
            draw_charts(canvas, charts, kernel, self.baseline.as_deref());
        }
    }
}

/// One of a kernel's times, marked if it is an estimate.
pub fn time(kernel: &Kernel, time: Option<Nanos>) -> String {
    units::estimate(units::or_unknown(time, units::duration), kernel.is_estimated())
}

pub fn draw_charts(canvas: &mut Canvas, area: Rect, kernel: &Kernel, old: Option<&Baseline>) {
    let has_rate = area.width >= WIDE && kernel.launches_per_second.latest().is_some();
    let [durations, rest] = layout::split(area, if has_rate { 40 } else { 56 });
    let [phases, rate] = layout::split(rest, if has_rate { 55 } else { 100 });
    let frame = Frame::new(Role::KernelsBorder, "Duration")
        .summary(kernel.name.clone())
        .foot_corner(format!("{} timed", units::grouped(kernel.timed)));
    let change = old.and_then(|old| baseline::median(old.of_kernel(canvas.snapshot, kernel)));
    let before = change.as_ref().map(|change| &change.durations[0]);
    let legend = before.map(|_| histogram::baseline_legend(canvas.look));
    let inside = frame.footnote(legend.unwrap_or_default()).draw(canvas, durations);
    histogram::draw(canvas, inside, &kernel.phases.running, before);
    latency::draw_phases(canvas, phases, &kernel.phases);
    let series = Some(&kernel.launches_per_second);
    let format = |rate| format!("{}/s", units::count(rate));
    let chart = Chart { series, limit: None, shade: Shade::Latency, format };
    chart.draw_titled(canvas, rate, Frame::new(Role::KernelsBorder, "Launches"));
}

pub fn write_times(content: &mut Content, kernel: &Kernel) {
    let [launches, timed, rejected] =
        [kernel.launches, kernel.timed, kernel.rejected].map(units::grouped);
    content.fact("Launches", format!("{launches}, of which {timed} timed"));
    let role = if kernel.rejected > 0 { Role::Warning } else { Role::Text };
    content.marked_fact(role, "Rejected", format!("{rejected} with impossible timestamps"));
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
    content.fact("Total", format!("{total}  mean {mean}  min {min}  max {max}"));
    content.fact("Percentiles", format!("p50 {p50}  p90 {p90}  p99 {p99}"));
}

fn write_changes(content: &mut Content, snapshot: &Snapshot, kernel: &Kernel, old: &Baseline) {
    content.heading(format!("Since {}", old.name));
    if !old.has_kernel(&kernel.name) {
        content.text(Role::Warning, "The baseline has no kernel of this name.");
    }
    for change in old.of_kernel(snapshot, kernel) {
        let [before, now] = [change.old, change.new].map(|value| change.text(value));
        let counts = change.count_change().map(|counts| format!(", {counts}")).unwrap_or_default();
        let verdict = format!("{} (ratio {}{counts})", change.verdict_text(), change.range_text());
        let text = format!("{before} → {now}: {verdict}");
        content.marked_fact(baseline::role(&change), change.metric.name(), text);
    }
}

fn write_makeup(content: &mut Content, kernel: &Kernel) {
    content.heading("Work sizes (global / local)");
    let mut shapes: Vec<_> = kernel.shapes.iter().collect();
    shapes.sort_by_key(|shape| Reverse(shape.launches));
    shapes.into_iter().for_each(|shape| write_shape(content, shape));

    content.heading("Resources");
    if kernel.builds > 1 {
        let builds = units::grouped(kernel.builds);
        let note = format!(
            "{builds} builds share this name and its times. What follows is of the latest."
        );
        content.text(Role::Warning, &note);
    }
    let resources = kernel.resources;
    content.fact("Work-group limit", units::or_unknown(resources.work_group_limit, units::grouped));
    content.fact("Private memory", units::or_unknown(resources.private_memory_bytes, units::bytes));
    content.fact("Local memory", units::or_unknown(resources.local_memory_bytes, units::bytes));
}

fn write_buffers(content: &mut Content, snapshot: &Snapshot, kernel: &Kernel) {
    content.heading("Its live buffers");
    let mut buffers: Vec<_> = snapshot.buffers_of(kernel).collect();
    buffers.sort_unstable_by_key(|buffer| (Reverse(buffer.size_bytes), buffer.id));
    for buffer in buffers.iter().take(MOST_BUFFERS) {
        let origin = buffer_detail::origin(buffer).unwrap_or_default();
        content.fact(
            format!("#{}", buffer.id),
            format!("{:9} {origin}", units::bytes(buffer.size_bytes)),
        );
    }
    if let more @ 1.. = buffers.len().saturating_sub(MOST_BUFFERS) {
        content.text(Role::Dim, &format!("and {} smaller", units::grouped(more as u64)));
    }
    content.heading("Where its buffers were created");
    for stack in snapshot.stacks_of(kernel).take(MOST_BUFFERS) {
        let site = units::or_unknown(stack.site.as_deref(), ToString::to_string);
        content.text(Role::Text, &format!("{site}: {}", site_detail::tally(stack.account.created)));
    }
}

fn write_shape(content: &mut Content, shape: &Shape) {
    let label = match shape.work_size {
        Some(WorkSize { global, local }) => format!("{} / {}", extent(global), extent(local)),
        None => "other sizes".to_owned(),
    };
    let [p50, p99] = [0.5, 0.99].map(|at| {
        let time = units::or_unknown(shape.running.quantile(at), units::duration);
        units::estimate(time, shape.timed < shape.launches)
    });
    let launches = units::plural(shape.launches, "launch", "launches");
    content.fact(label, format!("{launches}  p50 {p50}  p99 {p99}"));
}

fn extent(sizes: [u64; 3]) -> String {
    let used: Vec<_> = sizes.iter().take_while(|&&size| size > 0).map(u64::to_string).collect();
    if used.is_empty() { "auto".to_owned() } else { used.join("×") }
}

fn write_build(content: &mut Content, build: &Build, source: Option<&(String, usize)>) {
    content.heading("Build");
    content.fact("Time", units::duration(build.duration_ns));
    content.fact("Options", if build.options.trim().is_empty() { "none" } else { &build.options });
    content.heading("Build log");
    content.text(Role::Warning, build.log.trim());
    content.heading("Source");
    match source {
        Some((text, first_line)) => content.listing(text, *first_line),
        None => content.text(Role::Dim, "The program was not made from source text."),
    }
}
