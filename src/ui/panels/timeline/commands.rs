//! The commands around the selected one, and all that is known of one.

use std::rc::Rc;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span as Text};

use super::labels::{lane_name, span_style, span_title};
use crate::model::{DeviceId, Kernel, Lane, Nanos, ProcessId, Snapshot, Span, SpanKind};
use crate::ui::baseline::Baseline;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Action;
use crate::ui::look::Role;
use crate::ui::page::{List, Page, Reaction};
use crate::ui::panels::{kernel_detail, owners};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::units;

const FIGURE_WIDTH: usize = 10;
const LEAST_NAME_WIDTH: usize = 14;

fn length(span: &Span) -> Nanos {
    span.end_ns.saturating_sub(span.start_ns)
}

fn delay(span: &Span) -> Option<Nanos> {
    span.start_ns.checked_sub(span.queued_ns?)
}

/// Since the span before it ended.
fn gap(lane: &Lane, at: usize) -> Option<Nanos> {
    Some(lane.spans[at].start_ns.saturating_sub(lane.spans[at.checked_sub(1)?].end_ns))
}

pub fn draw(canvas: &mut Canvas, area: Rect, lane: &Lane, selected: Option<usize>) {
    let look = canvas.look;
    let Some(selected) = selected else { return };
    let [place, count] = [selected + 1, lane.spans.len()].map(|n| units::grouped(n as u64));
    let evicted = format!("{} older are not kept", units::grouped(lane.evicted));
    let inside = Frame::new(Role::TimelineBorder, format!("On {}", lane_name(lane)))
        .corner(format!("{place}/{count}"))
        .foot_corner(if lane.evicted > 0 { &evicted } else { "" })
        .draw(canvas, area);
    let figures =
        (usize::from(inside.width).saturating_sub(LEAST_NAME_WIDTH) / FIGURE_WIDTH).min(4);
    let row = |canvas: &mut Canvas, area: Rect, name: Line, texts: [String; 4], role| {
        let texts = texts[..figures].iter().map(|text| format!("{text:>FIGURE_WIDTH$}"));
        canvas.line(area, Line::from(look.ink(role, texts.collect::<String>())).right_aligned());
        canvas.line(Rect { width: area.width - (figures * FIGURE_WIDTH) as u16, ..area }, name);
    };
    let mut rows = inside.rows();
    let Some(header) = rows.next() else { return };
    let titles = ["TOOK", "GAP", "QUEUED", "BYTES"].map(String::from);
    row(canvas, header, look.ink(Role::Header, "COMMAND").into(), titles, Role::Header);
    let room = usize::from(inside.height - 1);
    let first = selected.saturating_sub(room / 2).min(lane.spans.len().saturating_sub(room));
    for (area, at) in rows.zip(first..lane.spans.len()) {
        let span = &lane.spans[at];
        let (texture, style) = span_style(look, span);
        let name =
            Line::from_iter([Text::styled(format!("{texture} "), style), span_title(span).into()]);
        let [took, gap, delay] = [Some(length(span)), gap(lane, at), delay(span)]
            .map(|time| units::or_unknown(time, units::duration));
        let took = units::estimate(took, span.kind == SpanKind::Untimed);
        let bytes = span.bytes.map(units::bytes).unwrap_or_default();
        row(canvas, area, name, [took, gap, delay, bytes], Role::Text);
        if at == selected {
            canvas.put(area.x - 1, area.y, '▸', look.style(Role::Accent));
            canvas.highlight(Rect { x: area.x - 1, width: area.width + 2, ..area });
        }
    }
}

#[derive(Clone)]
struct Command {
    span: Span,
    process: ProcessId,
    device: Option<DeviceId>,
    lane: String,
    gap: Option<Nanos>,
}

impl Command {
    fn kernel<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Kernel> {
        // A merged snapshot's rows belong to no single process.
        let owners = [self.process, ProcessId::default()];
        snapshot.kernels.iter().filter(|_| self.span.kind == SpanKind::Kernel).find(|kernel| {
            owners.contains(&kernel.process)
                && (Some(kernel.device), &*kernel.name) == (self.device, &*self.span.name)
        })
    }

    fn write(&self, content: &mut Content, snapshot: &Snapshot) {
        let (span, time) = (&self.span, |time| units::or_unknown(time, units::duration));
        content.fact("What", match span.kind {
            SpanKind::Kernel => "a kernel",
            SpanKind::Transfer => "a transfer",
            SpanKind::Wait => "a host thread waited for the device",
            SpanKind::Build => "a host thread built a program",
            SpanKind::Untimed => {
                "commands that were counted but not timed, to keep tracing cheap. The device may \
                 have been busy throughout. `cltop run --exact` times every command."
            }
        });
        let device = self.device.map(|device| format!(" on {device}")).unwrap_or_default();
        let owner = owners::label_of(snapshot, self.process);
        content.fact("Where", format!("{}{device} of {owner}", self.lane));
        let started = snapshot.process(self.process).map(|process| process.started_ns);
        let since = started.and_then(|started| span.start_ns.checked_sub(started));
        content.fact("Started", format!("{} into the program", time(since)));
        content.fact(
            "Took",
            units::estimate(time(Some(length(span))), span.kind == SpanKind::Untimed),
        );
        delay(span).into_iter().for_each(|it| content.fact("Queued for", units::duration(it)));
        content.fact("Gap before", time(self.gap));
        if let Some(busy) = span.busy_ns {
            content.fact("Commands", units::grouped(span.commands));
            content.fact("Device busy", units::estimate(units::duration(busy), true));
        }
        if let Some(bytes) = span.bytes {
            content.fact("Bytes", units::bytes(bytes));
        }
        if let Some(kernel) = self.kernel(snapshot) {
            content.heading("All its launches");
            kernel_detail::write_times(content, kernel);
        }
    }
}

struct CommandDetail {
    command: Command,
    facts: Document,
    baseline: Option<Rc<Baseline>>,
}

pub fn open(lane: &Lane, at: usize, baseline: Option<Rc<Baseline>>) -> Box<dyn Page> {
    let (span, process, device) = (lane.spans[at].clone(), lane.process, lane.device);
    let command = Command { span, process, device, lane: lane_name(lane), gap: gap(lane, at) };
    let subject = command.clone();
    let facts = Document::new(move |content, snapshot| subject.write(content, snapshot));
    Box::new(CommandDetail { command, facts, baseline })
}

impl Page for CommandDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.facts]
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        if self.command.span.kind == SpanKind::Kernel { &[(Action::Open, "kernel")] } else { &[] }
    }

    fn act(&mut self, action: Action, snapshot: &Snapshot) -> Option<Reaction> {
        let kernel = self.command.kernel(snapshot).filter(|_| action == Action::Open)?;
        Some(Reaction::Open(kernel_detail::open(kernel, self.baseline.clone())))
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let frame =
            Frame::new(Role::TimelineBorder, "Command").summary(span_title(&self.command.span));
        self.facts.draw(canvas, area, frame);
    }
}
