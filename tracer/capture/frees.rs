//! Keeps the SVM and USM allocations that a capture reads, since a pointer cannot be retained.
//!
//! A free of one waits for a while, so that the program needs no more memory than it does untraced.
//! Then it returns, and is made once the capture is over: the thread may be the driver's, in a
//! callback, or hold a lock that a callback needs.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::dispatch::{self, Dispatch, SUCCESS};
use crate::invocation::Invocation;
use crate::lock::{SpinLock, lock, try_lock};
use crate::state::Tracer;
use crate::system;
use crate::wire::Call;

/// For all of a capture's frees together, from the first.
const MAX_WAIT_NS: u64 = 1_000_000_000;
const POLL_INTERVAL: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Frees(SpinLock<Hold>);

#[derive(Default)]
pub(super) struct Hold {
    addresses: HashSet<usize>,
    deadline: Option<u64>,
    postponed: Vec<Postponed>,
}

struct Postponed {
    function: usize,
    context: Retained,
    pointer: usize,
}

/// The program may release a context as soon as it has freed its memory.
struct Retained(Dispatch, usize);

impl Drop for Retained {
    fn drop(&mut self) {
        self.0.call(Call::clReleaseContext, &[self.1]);
    }
}

impl Frees {
    /// Call it under the lock of the table that has the allocation. A free takes it from that table
    /// first, so it is either missed by the capture or held.
    pub(super) fn hold(&self, address: usize) {
        lock(&self.0).addresses.insert(address);
    }

    pub(super) fn end_hold(&self) -> Hold {
        try_lock(&self.0).map(|mut hold| std::mem::take(&mut *hold)).unwrap_or_default()
    }

    /// `None` if the allocation may be freed, and otherwise how long to wait for that.
    fn deadline(&self, address: usize) -> Option<u64> {
        let mut hold = lock(&self.0);
        let is_held = hold.addresses.contains(&address);
        is_held.then(|| *hold.deadline.get_or_insert_with(|| system::now() + MAX_WAIT_NS))
    }
}

impl Hold {
    pub(super) fn make_postponed_frees(self) {
        for Postponed { function, context, pointer } in self.postponed {
            // SAFETY: this is the call that the program asked for, and its context is retained.
            unsafe { dispatch::invoke(function, &[context.1, pointer]) };
        }
    }
}

/// For a call that frees at once. It answers the call if that has to be postponed.
pub fn free(tracer: &Tracer, it: &mut Invocation) {
    let (frees, [context, pointer]) = (&tracer.capturing.frees, it.arguments());
    loop {
        match frees.deadline(pointer) {
            None => return,
            Some(deadline) if system::now() < deadline => pause(),
            Some(_) => break,
        }
    }
    // The driver frees nothing for a context that is none.
    if it.function() == 0 || !it.dispatch.call(Call::clRetainContext, &[context]) {
        return;
    }
    let context = Retained(it.dispatch, context);
    let mut hold = lock(&frees.0);
    if hold.addresses.contains(&pointer) {
        hold.postponed.push(Postponed { function: it.function(), context, pointer });
        it.answer(SUCCESS as usize);
    }
}

/// For `clEnqueueSVMFree`, which must keep its place in its queue.
pub fn wait_until_allowed(tracer: &Tracer, address: usize) {
    let is_capturing = tracer.capturing.speaker.load(Relaxed) == system::thread_id();
    while !is_capturing && tracer.capturing.frees.deadline(address).is_some() {
        pause();
    }
}

fn pause() {
    system::without_cancellation(|| std::thread::sleep(POLL_INTERVAL));
}
