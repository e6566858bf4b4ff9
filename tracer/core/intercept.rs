//! What happens around every call: noting it as in flight, running its hook, and counting failure.

use super::invocation::Invocation;
use super::state::Tracer;
use super::thread::Thread;
use crate::driver::{Dispatch, dispatch};
use crate::hooks::{self, extension};
use crate::runtime::{guard, sanitizer};
use crate::wire::{Call, cl};
use crate::{failure, inspection};

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(always)]
pub unsafe fn core<const HAS_SHORTCUT: bool>(
    route: usize,
    call: Call,
    arguments: &[usize],
) -> usize {
    let dispatch = Dispatch(route);
    let function = dispatch.function(call);
    // SAFETY: the route's table holds this call's function.
    unsafe {
        // As a constant, it keeps the shortcuts' code out of the other entry points.
        if HAS_SHORTCUT
            && !sanitizer::is_present()
            && let Some(()) = hooks::shortcut(
                call,
                arguments,
                #[inline(always)]
                || dispatch::invoke_inline(function, arguments) as i32 == cl::SUCCESS,
            )
        {
            return cl::SUCCESS as usize;
        }
        trace(call, dispatch, function, arguments)
    }
}

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(never)]
pub unsafe fn extensions<const HAS_SHORTCUT: bool>(
    route: usize,
    call: Call,
    arguments: &[usize],
) -> usize {
    let (dispatch, function) = extension::binding(route, call);
    // SAFETY: the driver gave this function for this call's name.
    unsafe { trace(call, dispatch, function, arguments) }
}

/// # Safety
/// As for [`Invocation::new`].
#[inline(never)]
pub unsafe fn trace(call: Call, dispatch: Dispatch, function: usize, arguments: &[usize]) -> usize {
    // SAFETY: passed on to the caller.
    let invocation = &mut unsafe { Invocation::new(call, dispatch, function, arguments) };
    let Some(thread) = Thread::current().or_else(first_call) else { return invocation.result() };
    invocation.shown_call = thread.shown_call;
    let _in_flight = thread.enter(call, &raw const *invocation as usize);
    sanitizer::unobserved(|| {
        let run = || match inspection::is_wanted(thread.tracer, call) {
            false => hooks::run(thread, invocation),
            true => inspection::run(thread, invocation),
        };
        if !guard::completes(run) {
            thread.tracer.channel.count_memory_loss();
        }
        let result = invocation.result();
        if !invocation.is_ok() {
            failure::note(thread.tracer, invocation);
        }
        result
    })
}

#[cold]
fn first_call() -> Option<&'static Thread> {
    let tracer = Tracer::get()?;
    let mut thread = None;
    sanitizer::unobserved(|| guard::completes(|| thread = Some(Thread::start(tracer))));
    thread
}
