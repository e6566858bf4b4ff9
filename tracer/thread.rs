//! What each of the program's threads has to itself: a slot in shared memory, and a cache of the
//! queues and kernels that it has used, which spares a launch all its look-ups.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use crate::hooks::kernel::CachedKernel;
use crate::hooks::queue::Queue;
use crate::series::{Key, Series};
use crate::state::Tracer;
use crate::wire::{Call, THREAD_SLOTS, ThreadSlot};
use crate::{sanitizer, system};

/// Its destructor runs when a thread ends but, unlike a Rust thread-local's, not before the exit
/// handlers.
static DESTRUCTOR_KEY: OnceLock<Option<u32>> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

pub struct Thread {
    pub tracer: &'static Tracer,
    pub slot: &'static ThreadSlot,
    /// False for the threads past the limit, which share the last slot.
    owns_slot: bool,
    /// The stack address of the innermost call in flight, or 0.
    frame: Cell<usize>,
    /// The queue and the kernel of its latest launch.
    pub latest_launch: Cell<(u32, Option<u32>)>,
    pub queues: Cache<Arc<Queue>, 8>,
    pub kernels: Cache<Box<CachedKernel>, 256>,
    pub transfer_series: Cache<(Key, &'static Series), 16>,
}

impl Thread {
    /// The calling thread, if it has made a traced call before. It may be used until it ends.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or a box that only this thread's end frees.
        let thread = unsafe { CURRENT.get().as_ref() }?;
        ptr::eq(thread.tracer, Tracer::current()?).then_some(thread)
    }

    /// For a thread's first call.
    #[cold]
    pub fn start(tracer: &'static Tracer) -> &'static Self {
        let slots = &tracer.channel.region.threads;
        let id = system::gettid() as u64;
        let own = slots[..THREAD_SLOTS - 1]
            .iter()
            .find(|slot| slot.owner.compare_exchange(0, id, Acquire, Relaxed).is_ok());
        let thread = Box::leak(Box::new(Self {
            tracer,
            slot: own.unwrap_or(&slots[THREAD_SLOTS - 1]),
            owns_slot: own.is_some(),
            frame: Cell::new(0),
            latest_launch: Cell::default(),
            queues: Cache::new(),
            kernels: Cache::new(),
            transfer_series: Cache::new(),
        }));
        set_current(thread);
        thread
    }

    /// Adds to one of this thread's counters.
    #[inline]
    pub fn add(&self, counter: impl Fn(&ThreadSlot) -> &AtomicU64, more: u64) {
        let counter = counter(self.slot);
        if self.owns_slot {
            counter.store(counter.load(Relaxed).wrapping_add(more), Relaxed);
        } else {
            counter.fetch_add(more, Relaxed);
        }
    }

    /// Shows `call` as in flight. `frame` is the address of one of its local variables.
    #[inline(always)]
    pub fn enter(&self, call: Call, frame: usize) -> InFlight<'_> {
        // A callback may call OpenCL from inside another call, which is then further up the stack.
        // One that is not has been left by `longjmp`.
        let outer_frame = Some(self.frame.replace(frame)).filter(|&outer| outer > frame);
        let outer_call = outer_frame.map_or(0, |_| self.slot.call.load(Relaxed));
        self.show_call(call as u64 + 1);
        InFlight { thread: self, outer_call, outer_frame: outer_frame.unwrap_or(0) }
    }

    #[inline(always)]
    fn show_call(&self, call: u64) {
        if self.owns_slot {
            self.slot.call.store(call, Relaxed);
        }
    }
}

/// Ends a call, whether it returns or unwinds.
pub struct InFlight<'a> {
    thread: &'a Thread,
    outer_call: u64,
    outer_frame: usize,
}

impl Drop for InFlight<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.thread.frame.set(self.outer_frame);
        self.thread.show_call(self.outer_call);
    }
}

fn set_current(thread: *const Thread) {
    CURRENT.set(thread);
    if let Some(key) = *DESTRUCTOR_KEY.get_or_init(|| system::create_thread_key(end)) {
        system::pthread_setspecific(key, thread.cast());
    }
}

extern "C" fn end(thread: *mut c_void) {
    CURRENT.set(ptr::null());
    // SAFETY: `start` leaked this box, and the thread makes no call that still uses it.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    if thread.owns_slot {
        thread.slot.call.store(0, Relaxed);
        thread.slot.owner.store(0, Release);
    }
    sanitizer::unobserved(|| drop(thread));
}

/// For a forked child, whose thread must leave its parent's slot alone.
pub fn forget() {
    if !CURRENT.get().is_null() {
        set_current(ptr::null());
    }
}

/// A direct-mapped cache. An entry is taken out while it is used, so a callback that calls OpenCL,
/// or unwinds, finds or leaves it empty.
pub struct Cache<T, const ENTRIES: usize>([Cell<Option<T>>; ENTRIES]);

impl<T, const ENTRIES: usize> Cache<T, ENTRIES> {
    fn new() -> Self {
        Self([const { Cell::new(None) }; ENTRIES])
    }

    /// Fibonacci hashing.
    #[inline(always)]
    pub fn entry(&self, key: usize) -> &Cell<Option<T>> {
        &self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % ENTRIES]
    }

    /// Runs `body` with the entry for `key`, which `load` replaces unless it `is_valid`.
    #[inline(always)]
    pub fn with<R>(
        &self,
        key: usize,
        is_valid: impl FnOnce(&T) -> bool,
        load: impl FnOnce() -> Option<T>,
        body: impl FnOnce(&mut T) -> R,
    ) -> Option<R> {
        let entry = self.entry(key);
        let mut value = entry.take().filter(is_valid).or_else(load)?;
        let result = body(&mut value);
        entry.set(Some(value));
        Some(result)
    }
}
