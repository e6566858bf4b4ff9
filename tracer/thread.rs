//! What each of the program's threads has to itself: a slot of counters, and a memory of the queue
//! and the kernels that it used last, which spares a launch all its look-ups.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use crate::hooks::kernel::Launch;
use crate::hooks::queue::{self, Queue};
use crate::invocation::Invocation;
use crate::state::Tracer;
use crate::wire::{THREAD_SLOTS, ThreadSlot};

/// The first threads have a slot each, and the later ones share the rest.
const OWN_SLOTS: usize = THREAD_SLOTS / 2;
const RECENT_LAUNCHES: usize = 8;

/// Rises when a handle may have come to mean something new.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Only holds each thread's box, which a program's leak checker would otherwise report.
#[used]
static ANCHORS: [AtomicPtr<Option<HandleCache>>; OWN_SLOTS] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; OWN_SLOTS];

thread_local! {
    // Neither has a destructor, so they still work in exit handlers. The box therefore outlives
    // its thread, and only threads with a slot of their own keep one.
    static NUMBER: Cell<Option<usize>> = const { Cell::new(None) };
    static RECENT: Cell<Option<&'static mut Option<HandleCache>>> = const { Cell::new(None) };
}

#[inline]
fn number() -> usize {
    NUMBER.get().unwrap_or_else(first_call)
}

#[cold]
fn first_call() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    let count = THREADS.fetch_add(1, Relaxed);
    let number = if count < OWN_SLOTS { count } else { OWN_SLOTS + count % OWN_SLOTS };
    NUMBER.set(Some(number));
    if let Some(anchor) = ANCHORS.get(number) {
        let recent = Box::leak(Box::new(None));
        anchor.store(recent, Relaxed);
        RECENT.set(Some(recent));
    }
    number
}

#[inline]
pub fn slot(tracer: &Tracer) -> &'static ThreadSlot {
    &tracer.channel.region.threads[number()]
}

/// Adds to one of this thread's counters.
#[inline]
pub fn add(tracer: &Tracer, counter: impl Fn(&ThreadSlot) -> &AtomicU64, more: u64) {
    let counter = counter(slot(tracer));
    if number() < OWN_SLOTS {
        counter.store(counter.load(Relaxed).wrapping_add(more), Relaxed);
    } else {
        counter.fetch_add(more, Relaxed);
    }
}

pub struct HandleCache {
    generation: u64,
    handle: usize,
    pub queue: Arc<Queue>,
    /// On that queue, the latest first.
    pub launches: [Option<Launch>; RECENT_LAUNCHES],
}

/// Call it when a handle changes its meaning, before the program can use it again.
pub fn forget_handles() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Runs `hook` with the queue that the call names first. With none, the driver will refuse the call.
#[inline]
pub fn with_queue(
    tracer: &Tracer,
    it: &mut Invocation,
    hook: impl FnOnce(&mut Invocation, &mut HandleCache),
) {
    let ([handle], generation) = (it.arguments(), GENERATION.load(Relaxed));
    // It is taken out meanwhile, since a callback may call OpenCL from inside this call.
    let (mut kept, mut passing) = (RECENT.take(), None);
    let recent = kept.as_deref_mut().unwrap_or(&mut passing);
    if recent
        .as_ref()
        .is_none_or(|recent| (recent.generation, recent.handle) != (generation, handle))
    {
        let new = |queue| HandleCache { generation, handle, queue, launches: [None; _] };
        *recent = queue::find(tracer, it.dispatch, handle).map(new);
    }
    if let Some(recent) = recent {
        hook(it, recent);
    }
    RECENT.set(kept);
}
