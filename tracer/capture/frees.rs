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
pub(super) struct Frees(SpinLock<State>);

#[derive(Default)]
struct State {
    hold: Hold,
    /// What threads are giving to `clEnqueueSVMFree`. It leaves its table only if the call succeeds.
    enqueueing: Vec<usize>,
}

/// Keeps captures away from an allocation until it is dropped.
pub struct Reservation<'a>(&'a Frees, usize);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if let Some(mut state) = try_lock(&self.0.0)
            && let Some(at) = state.enqueueing.iter().position(|&it| it == self.1)
        {
            state.enqueueing.swap_remove(at);
        }
    }
}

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
    /// first, or reserves it, so it is either missed by the capture or held. Says whether it is held.
    pub(super) fn hold(&self, address: usize) -> bool {
        let State { hold, enqueueing } = &mut *lock(&self.0);
        let is_live = !enqueueing.contains(&address);
        hold.addresses.extend(is_live.then_some(address));
        is_live
    }

    pub(super) fn end_hold(&self) -> Hold {
        try_lock(&self.0).map(|mut state| std::mem::take(&mut state.hold)).unwrap_or_default()
    }

    /// `None` while a capture holds the allocation.
    fn reserve(&self, address: usize) -> Option<Reservation<'_>> {
        let State { hold, enqueueing } = &mut *lock(&self.0);
        (!hold.addresses.contains(&address)).then(|| {
            enqueueing.push(address);
            Reservation(self, address)
        })
    }

    /// `None` if the allocation may be freed, and otherwise how long to wait for that.
    fn deadline(&self, address: usize) -> Option<u64> {
        let hold = &mut lock(&self.0).hold;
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
    let hold = &mut lock(&frees.0).hold;
    if hold.addresses.contains(&pointer) {
        hold.postponed.push(Postponed { function: it.function(), context, pointer });
        it.answer(SUCCESS as usize);
    }
}

/// For `clEnqueueSVMFree`, which must keep its place in its queue.
pub fn wait_until_allowed(tracer: &Tracer, address: usize) -> Option<Reservation<'_>> {
    let is_capturing = tracer.capturing.speaker.load(Relaxed) == system::thread_id();
    loop {
        match tracer.capturing.frees.reserve(address) {
            None if !is_capturing => pause(),
            reservation => return reservation,
        }
    }
}

fn pause() {
    system::without_cancellation(|| std::thread::sleep(POLL_INTERVAL));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allocation_is_either_held_or_being_freed() {
        let frees = Frees::default();
        let reservation = frees.reserve(16);
        assert_eq!([frees.hold(16), frees.hold(32)], [false, true]);
        assert!(frees.reserve(32).is_none());
        drop(reservation);
        assert!(frees.hold(16));
        frees.end_hold();
        assert!(frees.reserve(32).is_some());
    }
}
