//! Gets a command's timestamps from the driver, by the queue's [`TimingMethod`].

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::dispatch::{self, SUCCESS};
use crate::hooks::event;
use crate::hooks::queue::{PROFILING, Queue};
use crate::invocation::Invocation;
use crate::lock;
use crate::state::Tracer;
use crate::wire::{Call, TimingMethod};

/// In place of a twin that could not be created, or has been released.
const NO_TWIN: usize = usize::MAX;

pub struct Profiling {
    pub method: TimingMethod,
    /// Whether the program has asked for it, and whether the driver has it on.
    pub is_wanted: AtomicBool,
    pub is_on: AtomicBool,
    /// Switching is not thread-safe, and a command that another thread enqueued while one goes
    /// through the twin could run at the same time as the timed one.
    enqueues: Gate,
    /// 0 until it is needed.
    twin: AtomicUsize,
}

impl Profiling {
    pub fn new(method: TimingMethod, is_wanted: bool, is_on: bool) -> Self {
        let (is_wanted, is_on) = (is_wanted.into(), is_on.into());
        Self { method, is_wanted, is_on, enqueues: Gate::default(), twin: AtomicUsize::new(0) }
    }

    /// Whether the driver has it on without the program's knowledge.
    pub fn is_hidden(&self) -> bool {
        self.is_on.load(Relaxed) && !self.is_wanted.load(Relaxed)
    }
}

/// What became of a command.
#[derive(Default)]
pub struct Enqueued {
    /// An event with timestamps, of which the tracer holds a reference.
    pub timed_event: Option<usize>,
    /// The program's own event has timestamps that it has not asked for.
    pub has_hidden_timestamps: bool,
    pub is_on_twin: bool,
}

/// Makes the call. `blocking_flag` is the position of that argument, if it is set.
#[inline(always)]
pub fn enqueue(
    tracer: &Tracer,
    it: &mut Invocation,
    queue: &Queue,
    should_time: bool,
    blocking_flag: Option<usize>,
) -> Enqueued {
    let profiling = &queue.profiling;
    let needs_on = should_time || profiling.is_wanted.load(Relaxed);
    let needs_change = needs_on != profiling.is_on.load(Relaxed);
    let _shared = match profiling.method {
        TimingMethod::Switched if !tracer.is_attached() => {
            // While other threads enqueue, it stays as it is until a later command.
            if needs_change && let Some(_alone) = profiling.enqueues.try_exclusive() {
                switch(queue, needs_on);
            }
            Some(profiling.enqueues.shared())
        }
        TimingMethod::Switched | TimingMethod::TwinQueue => {
            if should_time
                && needs_change
                && let Some(enqueued) = profile_one(tracer, it, queue, blocking_flag)
            {
                return enqueued;
            }
            Some(profiling.enqueues.shared())
        }
        _ => None,
    };
    let has_hidden_timestamps = profiling.is_hidden();
    let has_timestamps = profiling.is_on.load(Relaxed) || profiling.method == TimingMethod::Own;
    let timed_event = if should_time && has_timestamps {
        forward_with_event(it, |_| ())
    } else {
        it.forward();
        None
    };
    Enqueued { timed_event, has_hidden_timestamps, is_on_twin: false }
}

/// Makes a call that enqueues something which is never timed.
pub fn enqueue_untimed(tracer: &Tracer, it: &mut Invocation, queue: &Queue) -> Enqueued {
    enqueue(tracer, it, queue, false, None)
}

#[inline(never)]
fn switch(queue: &Queue, is_on: bool) {
    let arguments = [queue.handle, PROFILING, is_on.into(), 0];
    if queue.dispatch.call(Call::clSetCommandQueueProperty, &arguments) {
        queue.profiling.is_on.store(is_on, Relaxed);
    }
}

/// Makes the call, and returns a reference of the tracer's own to its event.
#[inline(never)]
fn forward_with_event(it: &mut Invocation, change: impl FnOnce(&mut [usize])) -> Option<usize> {
    let (position, mut own_event) = (it.last_position(), 0usize);
    let [event_out] = it.arguments_from(position);
    let succeeded = it.forward_changed(|arguments| {
        change(arguments);
        if event_out == 0 {
            arguments[position] = &raw mut own_event as usize;
        }
    });
    if !succeeded || event_out == 0 {
        return (succeeded && own_event != 0).then_some(own_event);
    }
    // SAFETY: the driver has just written the event there.
    let event = unsafe { *(event_out as *const usize) };
    it.dispatch.call(Call::clRetainEvent, &[event]).then_some(event)
}

/// Times a command of a queue without profiling, and leaves the queue as it was. `None` if the call
/// has not been made.
#[inline(never)]
fn profile_one(
    tracer: &Tracer,
    it: &mut Invocation,
    queue: &Queue,
    blocking_flag: Option<usize>,
) -> Option<Enqueued> {
    let is_on_twin = queue.profiling.method == TimingMethod::TwinQueue;
    // The wait comes afterwards, so that other threads can use the queue meanwhile.
    let unblock = |arguments: &mut [usize]| {
        blocking_flag.into_iter().for_each(|position| arguments[position] = 0);
    };
    let event = {
        let _changing = tracer.queue_changes.try_shared()?;
        let _alone = queue.profiling.enqueues.try_exclusive()?;
        if is_on_twin {
            enqueue_on_twin(it, queue, unblock)?
        } else {
            switch(queue, true);
            queue.profiling.is_on.load(Relaxed).then_some(())?;
            let event = forward_with_event(it, unblock);
            switch(queue, false);
            event
        }
    };
    if let Some(event) = event.filter(|_| blocking_flag.is_some())
        && let status = wait_for(queue, event)
        && status != SUCCESS
    {
        it.fail(status);
    }
    Some(Enqueued { timed_event: event, has_hidden_timestamps: true, is_on_twin })
}

/// Runs the command on a second queue that has profiling, after all that the program's queue holds
/// and before all that it is given later. Gives its event, or `None` if the call has not been made.
fn enqueue_on_twin(
    it: &mut Invocation,
    queue: &Queue,
    change: impl FnOnce(&mut [usize]),
) -> Option<Option<usize>> {
    let dispatch = queue.dispatch;
    let barrier = |on: usize, event: usize| {
        dispatch.call(Call::clEnqueueBarrierWithWaitList, &[on, 1, address(&event), 0])
    };
    // PoCL 3.1 crashes when a failure reaches a marker or barrier whose event nobody holds.
    if event::has_unset_user_event() {
        return None;
    }
    let (twin, mut marker) = (twin(queue)?, 0usize);
    let arguments = [queue.handle, 0, 0, &raw mut marker as usize];
    dispatch.call(Call::clEnqueueMarkerWithWaitList, &arguments).then_some(())?;
    let is_ordered = dispatch.call(Call::clFlush, &[queue.handle]) && barrier(twin, marker);
    dispatch.call(Call::clReleaseEvent, &[marker]);
    is_ordered.then_some(())?;

    let event = forward_with_event(it, |arguments| {
        arguments[0] = twin;
        change(arguments);
    });
    dispatch.call(Call::clFlush, &[twin]);
    if let Some(event) = event.filter(|&event| !barrier(queue.handle, event)) {
        wait_for(queue, event);
    }
    Some(event)
}

fn wait_for(queue: &Queue, event: usize) -> i32 {
    queue.dispatch.status(Call::clWaitForEvents, &[1, address(&event)])
}

fn address(handle: &usize) -> usize {
    std::ptr::from_ref(handle) as usize
}

fn twin(queue: &Queue) -> Option<usize> {
    let twin = &queue.profiling.twin;
    if twin.load(Relaxed) == 0 {
        let function = queue.dispatch.function(Call::clCreateCommandQueue);
        let arguments = [queue.context, queue.device_handle, PROFILING, 0];
        // SAFETY: the table holds that call's function, and these are its arguments.
        let created = (function != 0).then(|| unsafe { dispatch::invoke(function, &arguments) });
        twin.store(created.filter(|&handle| handle != 0).unwrap_or(NO_TWIN), Relaxed);
    }
    Some(twin.load(Relaxed)).filter(|&handle| handle != NO_TWIN)
}

/// Releases the queue's twin, which would keep its context alive.
pub fn close(queue: &Queue) {
    let twin = {
        let _not_in_use = queue.profiling.enqueues.shared();
        queue.profiling.twin.swap(NO_TWIN, Relaxed)
    };
    if twin != 0 && twin != NO_TWIN {
        queue.dispatch.call(Call::clReleaseCommandQueue, &[twin]);
    }
}

/// A reader-writer lock whose writers never wait, and whose readers do not wait for long.
#[derive(Default)]
pub struct Gate(AtomicU32);

pub struct GateGuard<'a>(&'a Gate, u32);

impl Gate {
    const EXCLUSIVE: u32 = 1 << 31;

    #[inline]
    fn shared(&self) -> GateGuard<'_> {
        if self.0.fetch_add(1, Acquire) >= Self::EXCLUSIVE {
            self.wait_until(|state| state < Self::EXCLUSIVE);
        }
        GateGuard(self, 1)
    }

    fn try_shared(&self) -> Option<GateGuard<'_>> {
        let (before, guard) = (self.0.fetch_add(1, Acquire), GateGuard(self, 1));
        (before < Self::EXCLUSIVE).then_some(guard)
    }

    pub fn try_exclusive(&self) -> Option<GateGuard<'_>> {
        self.0.compare_exchange(0, Self::EXCLUSIVE, Acquire, Relaxed).ok()?;
        Some(GateGuard(self, Self::EXCLUSIVE))
    }

    /// Refuses every later reader, and waits for the present ones.
    pub fn close(&self) {
        self.0.fetch_or(Self::EXCLUSIVE, AcqRel);
        self.wait_until(|state| state == Self::EXCLUSIVE);
    }

    #[cold]
    fn wait_until(&self, is_ready: fn(u32) -> bool) {
        lock::retry(|| is_ready(self.0.load(Acquire)).then_some(()));
    }
}

impl Drop for GateGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Release);
    }
}
