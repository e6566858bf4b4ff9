//! Checks a kernel's arguments before a launch, but only while one could be released or mapped.
//!
//! A thread's cached kernel has the generation at which it was last found sound. A launch compares
//! that, in place of reading whether the kernel is released, so the check adds nothing to it.
//! In a context of several devices every launch comes here, to book its memory to its device.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{mapped, released};
use crate::core::{Invocation, Thread};
use crate::hooks::kernel::{self, CachedKernel};
use crate::hooks::{Queue, memory};
use crate::runtime::thread_cache::Borrowed;
use crate::wire::{ObjectKind, Role};

/// No generation has this number.
pub const UNCHECKED: u64 = u64::MAX;

#[repr(align(64))]
struct Hazards {
    generation: AtomicU64,
    /// The mapped memory objects that have been a kernel's argument.
    mapped_arguments: AtomicU64,
}

static HAZARDS: Hazards =
    Hazards { generation: AtomicU64::new(0), mapped_arguments: AtomicU64::new(0) };

#[inline(always)]
pub fn generation() -> u64 {
    HAZARDS.generation.load(Relaxed)
}

/// Call it after the release of a kernel, or of a memory object that has been an argument.
pub fn check_again() {
    HAZARDS.generation.fetch_add(1, Release);
}

/// While one exists, every launch is checked.
pub struct MappedArgument(());

impl MappedArgument {
    pub fn new() -> Self {
        HAZARDS.mapped_arguments.fetch_add(1, Relaxed);
        check_again();
        Self(())
    }
}

impl Drop for MappedArgument {
    fn drop(&mut self) {
        HAZARDS.mapped_arguments.fetch_sub(1, Relaxed);
    }
}

/// The kernel of a launch, after a check of its arguments.
#[inline(never)]
pub fn checked_kernel<'a>(
    thread: &'a Thread,
    invocation: &Invocation,
    queue: &Queue,
) -> Option<Borrowed<'a, Box<CachedKernel>>> {
    let (tracer, handle) = (thread.tracer, invocation.get(Role::Kernel));
    let generation = HAZARDS.generation.load(Acquire);
    let any_is_mapped = HAZARDS.mapped_arguments.load(Relaxed) > 0;
    let mut cached = thread.kernels.get(handle, |cached| cached.is_for(handle)).or_else(|| {
        released::check(tracer, invocation, ObjectKind::Kernel, handle);
        kernel::find(thread, invocation.dispatch, handle)
    })?;
    let kernel = &cached.kernel;
    let mut has_conflict = false;
    for (index, object, id) in kernel.arguments.memory_objects() {
        match tracer.memory.with(object, |memory| memory.id == id && !memory.mappings.is_empty()) {
            None => released::check_bound(tracer, invocation, kernel, index, (object, id)),
            Some(true) if !has_conflict => {
                has_conflict =
                    mapped::check_launch(tracer, invocation, queue, kernel, (index, object));
            }
            Some(_) => {}
        }
    }
    if queue.has_peers {
        memory::place_arguments(tracer, kernel, queue.device);
    }
    cached.checked_at = if any_is_mapped || queue.has_peers { UNCHECKED } else { generation };
    Some(cached)
}
