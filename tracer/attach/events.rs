//! The program's events that would give tracing away: they name a twin queue, or have timestamps.
//!
//! The program may keep them after a detach, so their calls stay hooked until the last is released.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::users;
use crate::dispatch::SUCCESS;
use crate::hooks::event::{COMMAND_QUEUE, PROFILING_INFO_NOT_AVAILABLE};
use crate::invocation::narrow;
use crate::lock::{SpinLock, lock, try_lock};
use crate::sanitizer;
use crate::wire::Call;

pub const CALLS: [Call; 4] = [
    Call::clGetEventInfo,
    Call::clGetEventProfilingInfo,
    Call::clRetainEvent,
    Call::clReleaseEvent,
];

static EVENTS: SpinLock<BTreeMap<usize, Disguise>> = SpinLock::new(BTreeMap::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Disguise {
    references: u32,
    queue: usize,
    withholds_timestamps: bool,
}

/// `queue` is the one that the program named.
pub fn disguise(event: usize, queue: usize, withholds_timestamps: bool) {
    let mut events = lock(&EVENTS);
    events.insert(event, Disguise { references: 1, queue, withholds_timestamps });
    COUNT.store(events.len(), Relaxed);
}

pub fn are_all_released() -> bool {
    COUNT.load(Relaxed) == 0
}

/// # Safety
/// `arguments` are what the program gave `call`, which is one of [`CALLS`].
#[inline(always)]
pub unsafe fn receive(call: Call, arguments: &[usize], pass_on: impl FnOnce() -> usize) -> usize {
    let disguise =
        (!are_all_released()).then(|| sanitizer::unobserved(|| note(call, arguments[0]))).flatten();
    if call == Call::clGetEventProfilingInfo && disguise.is_some_and(|it| it.withholds_timestamps) {
        // A tracer counts the failure.
        users::is_open().then(pass_on);
        return PROFILING_INFO_NOT_AVAILABLE as usize;
    }
    let result = pass_on();
    if let (Call::clGetEventInfo, Some(disguise), &[_, name, _, value @ (1..), _]) =
        (call, disguise, arguments)
        && narrow(name) == COMMAND_QUEUE
        && result as i32 == SUCCESS
    {
        // SAFETY: the driver has just written a queue's handle there.
        unsafe { (value as *mut usize).write_unaligned(disguise.queue) };
    }
    result
}

/// A release is counted before the driver's, since that reuses the handle at once.
#[inline(never)]
fn note(call: Call, event: usize) -> Option<Disguise> {
    let mut events = try_lock(&EVENTS)?;
    let disguise = events.get_mut(&event)?;
    match call {
        Call::clRetainEvent => disguise.references += 1,
        Call::clReleaseEvent => disguise.references -= 1,
        _ => return Some(*disguise),
    }
    if disguise.references == 0 {
        events.remove(&event);
        COUNT.store(events.len(), Relaxed);
    }
    None
}
