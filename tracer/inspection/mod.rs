//! What runs only on request, and may wait for the device. It stands around a call's hook.
//!
//! A capture may be asked for at any time, so a few rare calls always note what it would need.

pub mod capture;
pub mod check;
pub mod readback;

use crate::core::{Invocation, Thread, Tracer};
use crate::wire::Call;

/// The one branch by which a call leaves the core's path.
#[inline(always)]
pub fn is_wanted(tracer: &Tracer, call: Call) -> bool {
    tracer.check.is_some() || call.is_launch() && capture::is_armed(tracer)
}

/// Stands in for [`crate::hooks::run`].
#[cold]
#[inline(never)]
pub fn run(thread: &Thread, invocation: &mut Invocation) {
    match &thread.tracer.check {
        Some(check) => check.run(thread, invocation),
        None => capture::run(thread, invocation),
    }
}
