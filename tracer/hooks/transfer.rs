//! Commands that move data: how many bytes, from where and to where.

use super::memory::Memory;
use super::{patterns, queue};
use crate::core::command::{self, Command};
use crate::core::invocation::{Invocation, array, narrow};
use crate::core::series::{Key, Series};
use crate::core::state::Tracer;
use crate::core::thread::Thread;
use crate::objects::mapped::{self, Mapping};
use crate::objects::released;
use crate::wire::{
    BufferKind, Call, Misuse, Moved, ObjectKind, Role, TransferKind, TransferPattern, cl,
};

/// A program that maps an object again and again without unmapping must not grow the tracer.
const MAX_MAPPINGS: usize = 1024;

#[derive(Clone, Copy)]
enum Endpoint {
    /// The host's own memory, or a pattern.
    Elsewhere,
    Object(usize),
    Pointer(usize),
}

impl Endpoint {
    fn read_by(it: &Invocation) -> Self {
        let pointer = || it.find(Role::SharedRead).map_or(Self::Elsewhere, Self::Pointer);
        it.object_read().map_or_else(pointer, Self::Object)
    }

    fn written_by(it: &Invocation) -> Self {
        let pointer = || it.find(Role::SharedWritten).map_or(Self::Elsewhere, Self::Pointer);
        it.object_written().map_or_else(pointer, Self::Object)
    }

    fn with<R>(self, tracer: &Tracer, read: impl FnOnce(&mut Memory) -> R) -> Option<R> {
        match self {
            Self::Elsewhere => None,
            Self::Object(handle) => tracer.memory.with(handle, read),
            Self::Pointer(pointer) => tracer.pointers.with(pointer, read),
        }
    }
}

struct Transfer {
    kind: TransferKind,
    from: Endpoint,
    to: Endpoint,
    bytes: u64,
}

/// For a read, write, copy, fill or migration. Its row says which it is.
#[inline(never)]
pub fn run(thread: &Thread, it: &mut Invocation) {
    use Endpoint::{Elsewhere, Pointer};
    let (tracer, from, to) = (thread.tracer, Endpoint::read_by(it), Endpoint::written_by(it));
    let kind = match (from, to) {
        (Elsewhere, Elsewhere) => TransferKind::Migrate,
        (_, Elsewhere) => TransferKind::Read,
        (Elsewhere, _) if it.call.has(Role::HostRead) => TransferKind::Write,
        (Elsewhere, _) => TransferKind::Fill,
        (Pointer(_), _) => direction(tracer, from, to),
        _ => TransferKind::Copy,
    };
    let bytes = match it.call {
        Call::clEnqueueMigrateMemObjects => objects_bytes(it),
        Call::clEnqueueSVMMigrateMem => allocations_bytes(tracer, it),
        _ => stated_bytes(it),
    };
    enqueue(thread, it, &Transfer { kind, from, to, bytes });
}

fn stated_bytes(it: &Invocation) -> u64 {
    let Some(region) = it.find(Role::Region) else { return it.get(Role::Size) as u64 };
    // SAFETY: a region is three sizes.
    let sides: &[u64] = unsafe { array(region, 3) };
    let volume = sides.iter().copied().reduce(u64::saturating_mul).unwrap_or(0);
    let pixel_bytes = |image| it.dispatch.value(&[image, cl::IMAGE_ELEMENT_SIZE]).unwrap_or(0);
    let image = it.find(Role::ImageRead).or(it.find(Role::ImageWritten));
    volume.saturating_mul(image.map_or(1, pixel_bytes))
}

/// The position of the argument that makes the call block, if it is set.
fn blocking_flag(it: &Invocation) -> Option<usize> {
    it.call.position(Role::Blocking).filter(|&position| narrow(it.arguments()[position]) != 0)
}

fn enqueue(thread: &Thread, it: &mut Invocation, transfer: &Transfer) -> bool {
    let (tracer, &Transfer { kind, from, to, bytes }) = (thread.tracer, transfer);
    let blocking_flag = blocking_flag(it);
    let Some(queue) = &queue::of(thread, it) else { return false };
    if bytes == 0 && states_its_size(it.call) {
        patterns::suspect(tracer, it, Misuse::ZeroSize);
    }
    let series = series(thread, queue.device, kind, bytes);
    let detail = u32::try_from(bytes).unwrap_or(u32::MAX);
    let host = host_memory(it, kind);
    let is_pageable = host.is_some_and(|host| patterns::is_pageable(tracer, host, bytes));
    let mut pattern = if is_pageable { TransferPattern::Pageable } else { TransferPattern::Plain };
    let mut look_up = |end: Endpoint, writes| {
        let found = end.with(tracer, |memory| {
            memory.place(queue.device);
            pattern =
                host.and_then(|_| tracer.patterns.small_transfer(memory, bytes)).unwrap_or(pattern);
            (memory.id, !memory.mappings.is_empty())
        });
        match (end, found) {
            (Endpoint::Object(handle), None) => {
                released::check(tracer, it, ObjectKind::Memory, handle)
            }
            (Endpoint::Object(handle), Some((_, true)))
                if !matches!(kind, TransferKind::Map | TransferKind::Unmap) =>
            {
                mapped::check_transfer(tracer, it, queue, handle, writes);
            }
            _ => {}
        }
        found.map(|(id, _)| id)
    };
    let (from, to) = (look_up(from, false), look_up(to, true));
    if !command::enqueue(thread, it, queue, &Command { series, bytes, detail, blocking_flag }) {
        return false;
    }
    if from.or(to).is_some() {
        tracer.channel.send(Moved { from, to, bytes, pattern });
    }
    true
}

fn series(thread: &Thread, device: u32, kind: TransferKind, bytes: u64) -> &'static Series {
    let (tracer, key) = (thread.tracer, Key::transfer(device, kind, bytes));
    let entry = thread.transfer_series.entry(kind as usize * 64 + bytes.leading_zeros() as usize);
    let known = entry.get().filter(|(other, _)| *other == key).map(|(_, series)| series);
    let series = known.unwrap_or_else(|| tracer.series_table.series(&tracer.channel, key));
    entry.set(Some((key, series)));
    series
}

/// Of other calls, the tracer works out the size, and gets 0 if it cannot.
fn states_its_size(call: Call) -> bool {
    call.is_core() && !call.has_image() && (call.has(Role::Size) || call.has(Role::Region))
}

/// The host's end of a read or write.
fn host_memory(it: &Invocation, kind: TransferKind) -> Option<usize> {
    match kind {
        TransferKind::Read => it.find(Role::HostWritten).or(it.find(Role::SharedWritten)),
        TransferKind::Write => it.find(Role::HostRead).or(it.find(Role::SharedRead)),
        _ => None,
    }
}

/// A map takes bytes out of an object, unless it discards them. Unmapping puts written ones in.
pub fn map(thread: &Thread, it: &mut Invocation) {
    let (tracer, [queue, flags]) = (thread.tracer, it.each([Role::Queue, Role::MapFlags]));
    let (endpoint, bytes) = (Endpoint::read_by(it), stated_bytes(it));
    let from =
        if flags & cl::MAP_WRITE_INVALIDATE_REGION == 0 { endpoint } else { Endpoint::Elsewhere };
    let (kind, to) = (TransferKind::Map, Endpoint::Elsewhere);
    if enqueue(thread, it, &Transfer { kind, from, to, bytes }) {
        let pointer = it.find(Role::SharedRead).unwrap_or_else(|| it.result());
        tracer.patterns.mapped(pointer, bytes);
        let is_written = flags & (cl::MAP_WRITE | cl::MAP_WRITE_INVALIDATE_REGION) != 0;
        let offset = it.find(Role::ReadOffset).unwrap_or(0) as u64;
        let was_blocking = blocking_flag(it).is_some();
        let mapping = Mapping { pointer, offset, bytes, is_written, was_blocking, queue, stack: 0 };
        let wants_stack = endpoint.with(tracer, |memory| {
            memory.mappings.truncate(MAX_MAPPINGS - 1);
            mapped::note_map(tracer, memory, mapping)
        });
        if wants_stack == Some(true) {
            let stack = tracer.stack();
            endpoint.with(tracer, |memory| memory.mappings.last_mut().map(|it| it.stack = stack));
        }
    }
}

pub fn unmap(thread: &Thread, it: &mut Invocation) {
    let (tracer, pointer) = (thread.tracer, it.get(Role::MappedPointer));
    let endpoint = it.object_written().map_or(Endpoint::Pointer(pointer), Endpoint::Object);
    let mapping =
        endpoint.with(tracer, |memory| mapped::take_mapping(tracer, memory, pointer)).flatten();
    let to = if mapping.is_some_and(|it| it.is_written) { endpoint } else { Endpoint::Elsewhere };
    let (kind, from, bytes) =
        (TransferKind::Unmap, Endpoint::Elsewhere, mapping.map_or(0, |it| it.bytes));
    if !enqueue(thread, it, &Transfer { kind, from, to, bytes }) {
        endpoint
            .with(tracer, |memory| mapping.map(|it| mapped::restore_mapping(tracer, memory, it)));
    }
}

/// A copy between pointers is a write or a read if just one end is the device's.
fn direction(tracer: &Tracer, from: Endpoint, to: Endpoint) -> TransferKind {
    let on_device = |endpoint: Endpoint| {
        endpoint.with(tracer, |it| it.kind != BufferKind::UsmHost) == Some(true)
    };
    match (on_device(from), on_device(to)) {
        (false, true) => TransferKind::Write,
        (true, false) => TransferKind::Read,
        _ => TransferKind::Copy,
    }
}

fn objects_bytes(it: &Invocation) -> u64 {
    // SAFETY: the list holds `count` objects.
    let objects = unsafe { it.list(Role::Count) };
    let size = |&object| it.dispatch.value::<u64>(&[object, cl::MEM_SIZE]);
    objects.iter().filter_map(size).sum()
}

/// A size that is 0 or missing stands for the whole allocation.
fn allocations_bytes(tracer: &Tracer, it: &Invocation) -> u64 {
    // SAFETY: each list is null or holds `count` values.
    let pointers = unsafe { it.list(Role::Count) };
    // SAFETY: as above.
    let sizes: &[u64] = unsafe { array(it.get(Role::Sizes), pointers.len()) };
    let size = |(at, &pointer): (usize, &usize)| match sizes.get(at) {
        Some(&size @ 1..) => Some(size),
        _ => tracer.pointers.with(pointer, |memory| memory.storage_bytes()),
    };
    pointers.iter().enumerate().filter_map(size).fold(0, u64::saturating_add)
}
