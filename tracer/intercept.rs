//! What happens around every call: noting it as in flight, running its hook, and counting failure.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use crate::dispatch::{Dispatch, SUCCESS};
use crate::hooks::{self, extension};
use crate::invocation::Invocation;
use crate::state::Tracer;
use crate::thread;
use crate::wire::{Call, Failed};

thread_local! {
    /// While [`passes_the_layer`] runs: whether a call has come by.
    static PROBE: Cell<Option<bool>> = const { Cell::new(None) };
}

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(never)]
pub unsafe fn core(route: usize, call: Call, arguments: &[usize]) -> usize {
    let dispatch = Dispatch(route);
    // SAFETY: the route's table holds this call's function.
    let mut invocation =
        unsafe { Invocation::new(call, dispatch, dispatch.function(call), arguments) };
    if call == Call::clGetPlatformIDs && PROBE.get().is_some() {
        PROBE.set(Some(true));
        return invocation.result();
    }
    trace(&mut invocation)
}

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(never)]
pub unsafe fn extensions(route: usize, call: Call, arguments: &[usize]) -> usize {
    let (dispatch, function) = extension::binding(route, call);
    // SAFETY: the driver gave this function for this call's name.
    trace(&mut unsafe { Invocation::new(call, dispatch, function, arguments) })
}

fn trace(invocation: &mut Invocation) -> usize {
    let Ok(Some(tracer)) = catch_unwind(Tracer::get) else { return invocation.result() };
    let (call, in_flight) = (invocation.call, &thread::slot(tracer).call);
    // A callback may call OpenCL from inside another call.
    let outer_call = in_flight.load(Relaxed);
    in_flight.store(call as u64 + 1, Relaxed);
    if catch_unwind(AssertUnwindSafe(|| hooks::run(tracer, invocation))).is_err() {
        tracer.channel.count_loss();
    }
    let result = invocation.result();
    in_flight.store(outer_call, Relaxed);
    if invocation.status() != SUCCESS {
        let stack = catch_unwind(AssertUnwindSafe(|| tracer.stack())).unwrap_or(0);
        tracer.channel.send(Failed { call, status: invocation.status(), stack });
    }
    result
}

/// Whether calls to this loader reach the tracer as a layer. The trial call is not recorded.
pub fn passes_the_layer(loader: Dispatch) -> bool {
    PROBE.set(Some(false));
    let mut platforms = 0u32;
    loader.call(Call::clGetPlatformIDs, &[0, 0, &raw mut platforms as usize]);
    PROBE.take() == Some(true)
}

pub fn is_probing() -> bool {
    PROBE.get().is_some()
}
