//! One memory object.

use super::common::elapsed;
use super::{owners, stacks};
use crate::model::{Buffer, BufferKind, Snapshot, kernel_ids};
use crate::ui::page::ScreenPage;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_page;
use crate::ui::widgets::text_view::TextContent;
use crate::units;

pub fn open(buffer: &Buffer) -> Box<dyn ScreenPage> {
    let opened = buffer.clone();
    text_page::open(
        StyleRole::BuffersBorder,
        format!("Buffer #{}", buffer.id),
        move |content, snapshot| {
            let is_match =
                |other: &&Buffer| (other.id, other.process) == (opened.id, opened.process);
            let live = snapshot.buffers.iter().find(is_match);
            match live {
                Some(buffer) => content.field("Age", age(snapshot, buffer)),
                None => {
                    content.styled_field(StyleRole::Warning, "Age", "It has been released since.")
                }
            }
            write(content, snapshot, live.unwrap_or(&opened));
        },
    )
}

fn write(content: &mut TextContent, snapshot: &Snapshot, buffer: &Buffer) {
    let exactly =
        |bytes| format!("{} ({})", units::bytes(bytes), units::plural(bytes, "byte", "bytes"));
    content.field("Kind", kind_name(buffer.kind));
    buffer.label.iter().for_each(|label| content.field("Label", &**label));
    content.field("Owner", owners::label_of(snapshot, buffer.process));
    let device = snapshot.device(buffer.device).map_or("", |device| &device.name);
    let others = String::from_iter(buffer.other_devices.iter().map(|id| format!(", and {id}")));
    match buffer.is_unplaced {
        true => content.field("Device", "none of its context's has used it yet"),
        false => content.field("Device", format!("{} {device}{others}", buffer.device)),
    };
    content.field("Flags", format!("{} ({:#x})", buffer.flags.names().join(", "), buffer.flags.0));

    content.heading("Storage");
    content.field("In use", exactly(buffer.size_bytes));
    content.field("Requested", exactly(buffer.capacity_bytes));
    if let Some(parent) = buffer.parent {
        content.field("Shared with", format!("#{parent}, under which it is counted"));
    }

    content.heading("Use");
    // Only a traced program's transfers are counted by buffer.
    let moved = |bytes, count| match count {
        0 => units::bytes(bytes),
        _ => {
            format!("{} in {}", units::bytes(bytes), units::plural(count, "transfer", "transfers"))
        }
    };
    content.field("Into it", moved(buffer.bytes_in, buffer.transfers_in));
    content.field("Out of it", moved(buffer.bytes_out, buffer.transfers_out));
    if let Some(stack) = buffer.stack.and_then(|id| snapshot.stack(buffer.process, id)) {
        stacks::write_kernels(content, kernel_ids(&buffer.kernels, &buffer.kernel_variants));
        content.heading("Created at");
        stacks::write(content, stack);
    } else if buffer.predates_attach {
        stacks::write_kernels(content, kernel_ids(&buffer.kernels, &buffer.kernel_variants));
        content.field("Created", "before cltop attached");
    } else if let Some(site) = &buffer.site {
        content.field("Created at", site.to_string());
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
    let bound = if buffer.predates_attach { ">" } else { "" };
    format!("{bound}{}", elapsed(buffer.created_ns, ended.unwrap_or(snapshot.now_ns)))
}

/// Where it was created and what it is for, as far as either is known.
pub fn origin(buffer: &Buffer) -> Option<String> {
    let site = buffer.site.as_deref().map(ToString::to_string);
    let parts = site.into_iter().chain(buffer.label.as_deref().map(String::from));
    parts.reduce(|site, label| format!("{site} {label}"))
}
