//! One memory object, and one call site that creates them.

use super::document::Document;
use super::{process, stack};
use crate::analysis::sites::Site;
use crate::model::{Buffer, BufferKind, CountAndBytes, KernelId, Snapshot, kernel_ids};
use crate::units;

const MAX_STACKS: usize = 20;

pub fn write(document: &mut Document, snapshot: &Snapshot, buffer: &Buffer) {
    let exactly =
        |bytes| format!("{} ({})", units::bytes(bytes), units::plural(bytes, "byte", "bytes"));
    document.fact("Kind", kind_name(buffer.kind));
    buffer.label.iter().for_each(|label| document.fact("Label", &**label));
    document.fact("Owner", process::owner(snapshot, buffer.process));
    let device = snapshot.device(buffer.device).map_or("", |device| &device.name);
    let others = String::from_iter(buffer.other_devices.iter().map(|id| format!(", and {id}")));
    match buffer.is_unplaced {
        true => document.fact("Device", "no device of its context has used it yet"),
        false => document.fact("Device", format!("{} {device}{others}", buffer.device)),
    };
    document.fact("Flags", format!("{} ({:#x})", buffer.flags.names().join(", "), buffer.flags.0));

    document.heading("Storage");
    if buffer.size_bytes != buffer.capacity_bytes {
        document.fact("In use", exactly(buffer.size_bytes));
    }
    document.fact("Requested", exactly(buffer.capacity_bytes));
    if let Some(parent) = buffer.parent {
        document.fact("Shared with", format!("#{parent}, under which it is counted"));
    }

    document.heading("Use");
    // Only a traced program's transfers are counted by buffer.
    let moved = |bytes, count| match count {
        0 => units::bytes(bytes),
        _ => {
            format!("{} in {}", units::bytes(bytes), units::plural(count, "transfer", "transfers"))
        }
    };
    document.fact("Into it", moved(buffer.bytes_in, buffer.transfers_in));
    document.fact("Out of it", moved(buffer.bytes_out, buffer.transfers_out));
    if let Some(stack) = buffer.stack.and_then(|id| snapshot.stack(buffer.process, id)) {
        write_kernels(document, kernel_ids(&buffer.kernels, &buffer.kernel_variants));
        document.heading("Created at");
        stack::write(document, stack);
    } else if buffer.predates_attach {
        write_kernels(document, kernel_ids(&buffer.kernels, &buffer.kernel_variants));
        document.fact("Created", "before cltop attached");
    } else if let Some(site) = &buffer.site {
        document.fact("Created at", site.to_string());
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
    format!("{bound}{}", process::elapsed(buffer.created_ns, ended.unwrap_or(snapshot.now_ns)))
}

/// Where it was created and what it is for, as far as either is known.
pub fn origin(buffer: &Buffer) -> Option<String> {
    let site = buffer.site.as_deref().map(ToString::to_string);
    let parts = site.into_iter().chain(buffer.label.as_deref().map(String::from));
    parts.reduce(|site, label| format!("{site} {label}"))
}

pub fn bytes_in_buffers(total: CountAndBytes) -> String {
    format!("{} in {}", units::bytes(total.bytes), units::plural(total.count, "buffer", "buffers"))
}

pub fn write_site(document: &mut Document, snapshot: &Snapshot, site: &Site) {
    document.fact("Program", process::owner(snapshot, site.process));
    document.fact("Live", bytes_in_buffers(site.stats.live));
    let peak =
        units::or_unknown(snapshot.process(site.process), |owner| units::bytes(owner.peak_bytes));
    document.fact(
        "At the peak",
        format!("{}, of the program's {peak}", bytes_in_buffers(site.stats.at_peak)),
    );
    document.fact("Created", bytes_in_buffers(site.stats.created));
    let mut kernels: Vec<_> = site
        .stacks
        .iter()
        .flat_map(|stack| kernel_ids(&stack.kernels, &stack.kernel_variants))
        .collect();
    kernels.sort_unstable();
    kernels.dedup();
    write_kernels(document, kernels);
    for (stack, number) in site.stacks.iter().take(MAX_STACKS).zip(1..) {
        let live = bytes_in_buffers(stack.stats.live);
        document.heading(format!("Stack {number} of {}: {live}", site.stacks.len()));
        stack::write(document, stack);
    }
}

fn write_kernels(document: &mut Document, kernels: impl IntoIterator<Item = KernelId>) {
    let kernels = Vec::from_iter(kernels.into_iter().map(|kernel| kernel.to_string()));
    document
        .fact("Kernels", if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") });
}
