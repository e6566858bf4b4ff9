//! What each of the program's threads has to itself: a slot in shared memory, and a cache of the
//! queues and kernels that it has used, which spares a launch all its look-ups.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::invocation::NOT_SHOWN;
use super::series::{Key, Series};
use super::state::Tracer;
use super::waits::WaitSampler;
use crate::hooks::Queue;
use crate::hooks::argument::ResolvedArgument;
use crate::hooks::kernel::CachedKernel;
use crate::hooks::repeats::Repeat;
use crate::runtime::thread_cache::{Cache, spread};
use crate::runtime::{guard, sanitizer, side_stack, system};
use crate::wire::{Call, IN_TRACER, THREAD_SLOTS, ThreadSlot};

/// Its destructor runs when a thread ends but, unlike a Rust thread-local's, not before the exit
/// handlers.
static DESTRUCTOR_KEY: OnceLock<Option<u32>> = OnceLock::new();

/// [`CURRENT`] by thread id, for the first thread that comes to each entry. Before glibc 2.39, a
/// library's thread-local takes 20 ns to reach once another library has been loaded.
static BY_ID: [(AtomicUsize, AtomicPtr<Thread>); 256] =
    [const { (AtomicUsize::new(0), AtomicPtr::new(ptr::null_mut())) }; 256];

thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

/// After a detach it outlives its tracer, so dropping it must not touch that.
pub struct Thread {
    /// Tells attachments apart, since a later one's tracer may have the address of a freed one.
    pub opening: Cell<u64>,
    pub tracer: &'static Tracer,
    pub slot: &'static ThreadSlot,
    /// False for the threads past the limit, which share the last slot.
    pub owns_slot: bool,
    /// [`ThreadSlot::call`], if it owns its slot.
    pub shown_call: &'static AtomicU64,
    /// The stack address of the innermost call in flight, or 0.
    pub frame: Cell<usize>,
    pub waits: WaitSampler,
    /// The queue and the kernel of its latest launch.
    pub latest_launch: Cell<(u32, Option<u32>)>,
    pub queues: Cache<Arc<Queue>, 16>,
    pub kernels: Cache<Box<CachedKernel>, 1024>,
    pub resolved_arguments: Cache<ResolvedArgument, 256>,
    pub transfer_series: Cache<(Key, &'static Series), 16>,
    pub repeats: Cache<Repeat, 32>,
}

impl Thread {
    /// The calling thread, if it has made a traced call before. It may be used until it ends.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let id = system::thread_id();
        let (owner, thread) = &BY_ID[spread(id) % BY_ID.len()];
        let thread = if owner.load(Relaxed) == id { thread.load(Relaxed) } else { thread_local() };
        // SAFETY: the pointer is null, or a box that only this thread's end frees.
        let thread = unsafe { thread.as_ref() }?;
        ptr::eq(thread.tracer, Tracer::current()?).then_some(thread)
    }

    /// For a thread's first call.
    #[cold]
    pub fn start(tracer: &'static Tracer) -> &'static Self {
        // Its caches are built on the stack before they are moved to the heap.
        let thread = side_stack::run(|| Self::create(tracer)).unwrap_or_else(|| guard::bail_out());
        set_current(thread);
        thread
    }

    #[inline(never)]
    fn create(tracer: &'static Tracer) -> &'static Self {
        let slots = &tracer.channel.region.threads;
        let id = system::gettid() as u64;
        let own = slots[..THREAD_SLOTS - 1]
            .iter()
            .find(|slot| slot.owner.compare_exchange(0, id, Acquire, Relaxed).is_ok());
        Box::leak(Box::new(Self {
            opening: Cell::new(0),
            tracer,
            slot: own.unwrap_or(&slots[THREAD_SLOTS - 1]),
            owns_slot: own.is_some(),
            shown_call: own.map_or(&NOT_SHOWN, |slot| &slot.call),
            frame: Cell::new(0),
            waits: WaitSampler::new(),
            latest_launch: Cell::default(),
            queues: Cache::new(),
            kernels: Cache::new(),
            resolved_arguments: Cache::new(),
            transfer_series: Cache::new(),
            repeats: Cache::new(),
        }))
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
        let outer_call = outer_frame.map_or(0, |_| self.shown_call.load(Relaxed));
        self.shown_call.store((call as u64 + 1) | IN_TRACER, Relaxed);
        InFlight { thread: self, outer_call, outer_frame: outer_frame.unwrap_or(0) }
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
        self.thread.shown_call.store(self.outer_call, Relaxed);
    }
}

#[cold]
#[inline(never)]
fn thread_local() -> *mut Thread {
    CURRENT.get().cast_mut()
}

fn set_current(thread: *const Thread) {
    CURRENT.set(thread);
    let id = system::thread_id();
    let (owner, entry) = &BY_ID[spread(id) % BY_ID.len()];
    if owner.compare_exchange(0, id, Acquire, Relaxed).map_or_else(|other| other == id, |_| true) {
        entry.store(thread.cast_mut(), Relaxed);
        if thread.is_null() {
            owner.store(0, Release);
        }
    }
    if let Some(key) = *DESTRUCTOR_KEY.get_or_init(|| system::create_thread_key(end)) {
        system::pthread_setspecific(key, thread.cast());
    }
}

extern "C" fn end(thread: *mut c_void) {
    set_current(ptr::null());
    // SAFETY: `start` leaked this box, and the thread makes no call that still uses it.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    // A later attachment may have given the slot to another thread.
    if thread.owns_slot && thread.slot.owner.load(Relaxed) == system::gettid() as u64 {
        thread.slot.call.store(0, Relaxed);
        thread.slot.wait_started_at.store(0, Relaxed);
        thread.slot.owner.store(0, Release);
    }
    sanitizer::unobserved(|| drop(thread));
}

/// What the calling thread has kept from an earlier attachment. A call in flight may still use it.
pub fn take() -> Option<Box<Thread>> {
    let thread = CURRENT.get().cast_mut();
    forget();
    // SAFETY: `start` leaked this box, and the thread's end no longer frees it.
    (!thread.is_null()).then(|| unsafe { Box::from_raw(thread) })
}

/// For a forked child, whose thread must leave its parent's slot alone.
pub fn forget() {
    if !CURRENT.get().is_null() {
        set_current(ptr::null());
    }
}
