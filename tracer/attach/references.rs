//! Counts the calls and callbacks that use an attachment's tracer, so that it can be freed.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use crate::state::Tracer;
use crate::thread::{self, Thread};
use crate::{guard, sanitizer, system};

const COUNTER_BITS: u32 = 5;

/// Null while calls are only passed on.
static OPEN: AtomicPtr<ReferenceCount> = AtomicPtr::new(ptr::null_mut());
static OPENINGS: AtomicU64 = AtomicU64::new(0);

/// It is never freed, since a thread may be about to count itself in.
#[derive(Default)]
pub struct ReferenceCount {
    tracer: AtomicPtr<Tracer>,
    opening: AtomicU64,
    /// Threads mostly have one each, and so do not contend.
    counters: [Counter; 1 << COUNTER_BITS],
}

#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicUsize);

/// Keeps a tracer from being freed.
pub struct Reference(&'static Counter);

impl Drop for Reference {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Release);
    }
}

impl ReferenceCount {
    /// For a thread that has a reference already, and wants one that outlasts its call.
    #[inline]
    pub fn hold(&'static self) -> Reference {
        let index = system::thread_id().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - COUNTER_BITS);
        self.counters[index].0.fetch_add(1, SeqCst);
        Reference(&self.counters[index])
    }

    pub(super) fn open(&'static self, tracer: &'static Tracer) {
        self.tracer.store(ptr::from_ref(tracer).cast_mut(), Relaxed);
        self.opening.store(OPENINGS.fetch_add(1, Relaxed) + 1, Relaxed);
        OPEN.store(ptr::from_ref(self).cast_mut(), SeqCst);
    }

    /// After [`close`], this means that there will be none again.
    pub(super) fn is_zero(&self) -> bool {
        self.counters.iter().all(|counter| counter.0.load(SeqCst) == 0)
    }

    #[cold]
    fn start_thread(&self) {
        // SAFETY: the caller has a reference, and has seen this open since.
        let tracer = unsafe { &*self.tracer.load(Relaxed) };
        let replace = || {
            thread::discard();
            Thread::start(tracer).opening.set(self.opening.load(Relaxed));
        };
        sanitizer::unobserved(|| guard::completes(replace));
    }
}

pub fn is_open() -> bool {
    !OPEN.load(Relaxed).is_null()
}

pub fn close() {
    OPEN.store(ptr::null_mut(), SeqCst);
}

/// A reference for one call, if calls are being traced. The thread's [`Thread`] is then that tracer's.
#[inline]
pub fn enter() -> Option<Reference> {
    // SAFETY: the pointer is null or a leaked box.
    let references = unsafe { OPEN.load(Acquire).as_ref() }?;
    let reference = references.hold();
    ptr::eq(OPEN.load(SeqCst), references).then_some(())?;
    if Thread::current()
        .is_none_or(|thread| thread.opening.get() != references.opening.load(Relaxed))
    {
        references.start_thread();
    }
    Some(reference)
}
