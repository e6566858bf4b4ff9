//! Counts the calls and callbacks that use an attachment's tracer, so that it can be freed.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use crate::state::Tracer;
use crate::thread::{self, Thread};
use crate::{guard, sanitizer, system};

const COUNTER_BITS: u32 = 5;

/// Null while calls are only passed on.
static OPEN: AtomicPtr<Users> = AtomicPtr::new(ptr::null_mut());
static OPENINGS: AtomicU64 = AtomicU64::new(0);

/// It is never freed, since a thread may be about to count itself in.
#[derive(Default)]
pub struct Users {
    tracer: AtomicPtr<Tracer>,
    opening: AtomicU64,
    /// Threads mostly have one each, and so do not contend.
    counters: [Counter; 1 << COUNTER_BITS],
}

#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicUsize);

/// Keeps a tracer from being freed.
pub struct Pass(&'static Counter);

impl Drop for Pass {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Release);
    }
}

impl Users {
    /// For a thread that has a pass already, and wants one that outlasts its call.
    #[inline]
    pub fn hold(&'static self) -> Pass {
        let index = system::thread_id().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - COUNTER_BITS);
        self.counters[index].0.fetch_add(1, SeqCst);
        Pass(&self.counters[index])
    }

    pub(super) fn open(&'static self, tracer: &'static Tracer) {
        self.tracer.store(ptr::from_ref(tracer).cast_mut(), Relaxed);
        self.opening.store(OPENINGS.fetch_add(1, Relaxed) + 1, Relaxed);
        OPEN.store(ptr::from_ref(self).cast_mut(), SeqCst);
    }

    /// After [`close`], this means that there will be none again.
    pub(super) fn are_gone(&self) -> bool {
        self.counters.iter().all(|counter| counter.0.load(SeqCst) == 0)
    }

    #[cold]
    fn start_thread(&self) {
        // SAFETY: the caller has a pass, and has seen this open since.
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

/// A pass for one call, if calls are being traced. The thread's [`Thread`] is then that tracer's.
#[inline]
pub fn enter() -> Option<Pass> {
    // SAFETY: the pointer is null or a leaked box.
    let users = unsafe { OPEN.load(Acquire).as_ref() }?;
    let pass = users.hold();
    ptr::eq(OPEN.load(SeqCst), users).then_some(())?;
    if Thread::current().is_none_or(|thread| thread.opening.get() != users.opening.load(Relaxed)) {
        users.start_thread();
    }
    Some(pass)
}
