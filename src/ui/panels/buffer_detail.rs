//! One memory object.

use ratatui::layout::Rect;

use super::owners;
use crate::model::{self, Buffer, BufferKind, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::units;

struct BufferDetail {
    id: u64,
    facts: Document,
}

pub fn open(buffer: &Buffer) -> Box<dyn Page> {
    let opened = buffer.clone();
    let facts = Document::new(move |content, snapshot| {
        let is_it = |other: &&Buffer| (other.id, other.process) == (opened.id, opened.process);
        let live = snapshot.buffers.iter().find(is_it);
        match live {
            Some(buffer) => content.fact("Age", age(snapshot, buffer)),
            None => content.marked_fact(Role::Warning, "Age", "It has been released since."),
        }
        write(content, snapshot, live.unwrap_or(&opened));
    });
    Box::new(BufferDetail { id: buffer.id, facts })
}

impl Page for BufferDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.facts]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.facts.draw(
            canvas,
            area,
            Frame::new(Role::BuffersBorder, format!("Buffer #{}", self.id)),
        );
    }
}

fn write(content: &mut Content, snapshot: &Snapshot, buffer: &Buffer) {
    let exactly =
        |bytes| format!("{} ({})", units::bytes(bytes), units::plural(bytes, "byte", "bytes"));
    content.fact("Kind", kind_name(buffer.kind));
    buffer.label.iter().for_each(|label| content.fact("Label", &**label));
    content.fact("Owner", owners::label_of(snapshot, buffer.process));
    let device = snapshot.device(buffer.device).map_or("", |device| &device.name);
    content.fact("Device", format!("{} {device}", buffer.device));
    content.fact("Flags", format!("{} ({:#x})", buffer.flags.names().join(", "), buffer.flags.0));

    content.heading("Storage");
    content.fact("In use", exactly(buffer.size_bytes));
    content.fact("Requested", exactly(buffer.capacity_bytes));
    if let Some(parent) = buffer.parent {
        content.fact("Shared with", format!("#{parent}, under which it is counted"));
    }

    content.heading("Transfers");
    content.fact("Into it", exactly(buffer.bytes_in));
    content.fact("Out of it", exactly(buffer.bytes_out));

    content.heading("Created at");
    if let Some(site) = &buffer.site {
        let parts = [("Function", &site.function), ("File", &site.file), ("Module", &site.module)];
        for (label, part) in parts {
            part.iter().for_each(|part| content.fact(label, part));
        }
        site.line.iter().for_each(|line| content.fact("Line", line.to_string()));
        site.offset.iter().for_each(|offset| content.fact("Offset", format!("{offset:#x}")));
    }
}

pub fn kind_name(kind: BufferKind) -> &'static str {
    match kind {
        BufferKind::Buffer => "buffer",
        BufferKind::SubBuffer => "sub-buffer",
        BufferKind::Image => "image",
        BufferKind::Pipe => "pipe",
        BufferKind::Svm => "SVM",
        BufferKind::UsmHost => "USM host",
        BufferKind::UsmDevice => "USM device",
        BufferKind::UsmShared => "USM shared",
    }
}

/// A buffer stops ageing when its program ends.
pub fn age(snapshot: &Snapshot, buffer: &Buffer) -> String {
    let ended = snapshot.process(buffer.process).and_then(|process| process.ended_ns);
    super::elapsed(buffer.created_ns, ended.unwrap_or(snapshot.now_ns))
}

/// Where it was created and what it is for, as far as either is known.
pub fn origin(buffer: &Buffer) -> Option<String> {
    let site = buffer.site.as_deref().and_then(place);
    let parts = site.into_iter().chain(buffer.label.as_deref().map(String::from));
    parts.reduce(|site, label| format!("{site} {label}"))
}

/// `load_grid (grid.c:88)`, or `libsim.so+0x1a2b`.
fn place(site: &model::Frame) -> Option<String> {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let within = match (&site.file, site.line, &site.module, site.offset) {
        (Some(file), Some(line), ..) => Some(format!("{}:{line}", file_name(file))),
        (.., Some(module), Some(offset)) => Some(format!("{}+{offset:#x}", file_name(module))),
        _ => None,
    };
    match (&site.function, within) {
        (Some(function), Some(within)) => Some(format!("{function} ({within})")),
        (function, within) => within.or(function.clone()),
    }
}
