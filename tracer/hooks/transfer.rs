//! Commands that move data: how many bytes, from where and to where.

use super::memory::{self, Memory};
use super::{patterns, queue};
use crate::core::command::{self, Command};
use crate::core::invocation::{Invocation, array, narrow};
use crate::core::series::{Key, Series};
use crate::core::state::Tracer;
use crate::core::thread::Thread;
use crate::objects::mapped::{self, Mapping};
use crate::objects::released;
use crate::wire::Call::{self, *};
use crate::wire::{BufferKind, Misuse, Moved, ObjectKind, TransferKind, TransferPattern};

const IMAGE_ELEMENT_SIZE: usize = 0x1111;
const MAP_WRITE: usize = 1 << 1;
const MAP_WRITE_INVALIDATE: usize = 1 << 2;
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
    /// The position of the argument that may make the call block.
    blocking_flag: Option<usize>,
}

#[inline(never)]
pub fn enqueue_if_one(thread: &Thread, it: &mut Invocation) {
    if let Some(transfer) = describe(thread.tracer, it) {
        enqueue(thread, it, &transfer);
    }
}

fn describe(tracer: &Tracer, it: &Invocation) -> Option<Transfer> {
    use Endpoint::{Elsewhere, Object, Pointer};
    use TransferKind::{Copy, Fill, Migrate, Read, Write};

    let at = |position| it.arguments_from::<1>(position)[0];
    let size = |position| at(position) as u64;
    let pixels = |image, region| volume(at(region)).saturating_mul(pixel_bytes(it, at(image)));
    let read = |bytes| (Read, Object(at(1)), Elsewhere, bytes, Some(2));
    let write = |bytes| (Write, Elsewhere, Object(at(1)), bytes, Some(2));
    let copy = |bytes| (Copy, Object(at(1)), Object(at(2)), bytes, None);
    let fill = |endpoint, bytes| (Fill, Elsewhere, endpoint, bytes, None);
    let migrate = |bytes| (Migrate, Elsewhere, Elsewhere, bytes, None);
    let (kind, from, to, bytes, blocking_flag) = match it.call {
        clEnqueueReadBuffer => read(size(4)),
        clEnqueueReadBufferRect => read(volume(at(5))),
        clEnqueueReadImage => read(pixels(1, 4)),
        clEnqueueWriteBuffer => write(size(4)),
        clEnqueueWriteBufferRect => write(volume(at(5))),
        clEnqueueWriteImage => write(pixels(1, 4)),
        clEnqueueCopyBuffer => copy(size(5)),
        clEnqueueCopyBufferRect => copy(volume(at(5))),
        clEnqueueCopyImage => copy(pixels(1, 5)),
        clEnqueueCopyImageToBuffer => copy(pixels(1, 4)),
        clEnqueueCopyBufferToImage => copy(pixels(2, 5)),
        clEnqueueFillBuffer => fill(Object(at(1)), size(5)),
        clEnqueueFillImage => fill(Object(at(1)), pixels(1, 4)),
        clEnqueueSVMMemFill | clEnqueueMemFillINTEL => fill(Pointer(at(1)), size(4)),
        clEnqueueMemsetINTEL => fill(Pointer(at(1)), size(3)),
        clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => {
            let (to, from) = (Pointer(at(2)), Pointer(at(3)));
            (direction(tracer, from, to), from, to, size(4), Some(1))
        }
        clEnqueueMigrateMemObjects => migrate(objects_bytes(it)),
        clEnqueueSVMMigrateMem => migrate(allocations_bytes(tracer, it)),
        clEnqueueMigrateMemINTEL => migrate(size(2)),
        _ => return None,
    };
    Some(Transfer { kind, from, to, bytes, blocking_flag })
}

fn enqueue(thread: &Thread, it: &mut Invocation, transfer: &Transfer) -> bool {
    let (tracer, &Transfer { kind, from, to, bytes, blocking_flag }) = (thread.tracer, transfer);
    let blocking_flag = blocking_flag.filter(|&at| narrow(it.arguments_from::<1>(at)[0]) != 0);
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
    matches!(
        call,
        clEnqueueReadBuffer
            | clEnqueueWriteBuffer
            | clEnqueueCopyBuffer
            | clEnqueueFillBuffer
            | clEnqueueMapBuffer
            | clEnqueueReadBufferRect
            | clEnqueueWriteBufferRect
            | clEnqueueCopyBufferRect
            | clEnqueueSVMMemcpy
            | clEnqueueSVMMemFill
            | clEnqueueSVMMap
    )
}

/// The host's end of a read or write.
fn host_memory(it: &Invocation, kind: TransferKind) -> Option<usize> {
    let position = match (it.call, kind) {
        (clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL, TransferKind::Read) => 2,
        (clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL, TransferKind::Write) => 3,
        // It comes before the wait list and the event.
        (_, TransferKind::Read | TransferKind::Write) => it.last_position() - 3,
        _ => return None,
    };
    Some(it.arguments_from::<1>(position)[0])
}

/// A map takes bytes out of an object, unless it discards them. Unmapping puts written ones in.
pub fn map(thread: &Thread, it: &mut Invocation) {
    let (tracer, [queue, first, second, third, fourth, fifth]) = (thread.tracer, it.arguments());
    let (endpoint, blocking_flag, flags, bytes) = match it.call {
        clEnqueueSVMMap => (Endpoint::Pointer(third), 1, second, fourth as u64),
        clEnqueueMapBuffer => (Endpoint::Object(first), 2, third, fifth as u64),
        _ => (
            Endpoint::Object(first),
            2,
            third,
            volume(fifth).saturating_mul(pixel_bytes(it, first)),
        ),
    };
    let from = if flags & MAP_WRITE_INVALIDATE == 0 { endpoint } else { Endpoint::Elsewhere };
    let (kind, to) = (TransferKind::Map, Endpoint::Elsewhere);
    if enqueue(thread, it, &Transfer { kind, from, to, bytes, blocking_flag: Some(blocking_flag) })
    {
        let pointer = if it.call == clEnqueueSVMMap { third } else { it.result() };
        tracer.patterns.mapped(pointer, bytes);
        let is_written = flags & (MAP_WRITE | MAP_WRITE_INVALIDATE) != 0;
        let offset = if it.call == clEnqueueMapBuffer { fourth as u64 } else { 0 };
        let was_blocking = narrow(it.arguments_from::<1>(blocking_flag)[0]) != 0;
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
    let (tracer, [_queue, first, second]) = (thread.tracer, it.arguments());
    let (endpoint, pointer) = match it.call {
        clEnqueueSVMUnmap => (Endpoint::Pointer(first), first),
        _ => (Endpoint::Object(first), second),
    };
    let mapping =
        endpoint.with(tracer, |memory| mapped::take_mapping(tracer, memory, pointer)).flatten();
    let to = if mapping.is_some_and(|it| it.is_written) { endpoint } else { Endpoint::Elsewhere };
    let (kind, from, bytes) =
        (TransferKind::Unmap, Endpoint::Elsewhere, mapping.map_or(0, |it| it.bytes));
    if !enqueue(thread, it, &Transfer { kind, from, to, bytes, blocking_flag: None }) {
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

fn volume(region: usize) -> u64 {
    // SAFETY: a region is three sizes.
    let sides: &[u64] = unsafe { array(region, 3) };
    sides.iter().copied().reduce(u64::saturating_mul).unwrap_or(0)
}

fn pixel_bytes(it: &Invocation, image: usize) -> u64 {
    it.dispatch.value(Call::clGetImageInfo, &[image, IMAGE_ELEMENT_SIZE]).unwrap_or(0)
}

fn objects_bytes(it: &Invocation) -> u64 {
    let [_queue, count, list] = it.arguments();
    // SAFETY: the list holds `count` objects.
    let objects: &[usize] = unsafe { array(list, narrow(count)) };
    let size =
        |&object| it.dispatch.value::<u64>(Call::clGetMemObjectInfo, &[object, memory::SIZE]);
    objects.iter().filter_map(size).sum()
}

/// A size that is 0 or missing stands for the whole allocation.
fn allocations_bytes(tracer: &Tracer, it: &Invocation) -> u64 {
    let [_queue, count, pointers, sizes] = it.arguments();
    // SAFETY: each list is null or holds `count` values.
    let (pointers, sizes): (&[usize], &[u64]) =
        unsafe { (array(pointers, narrow(count)), array(sizes, narrow(count))) };
    let size = |(at, &pointer): (usize, &usize)| match sizes.get(at) {
        Some(&size @ 1..) => Some(size),
        _ => tracer.pointers.with(pointer, |memory| memory.storage_bytes()),
    };
    pointers.iter().enumerate().filter_map(size).fold(0, u64::saturating_add)
}
