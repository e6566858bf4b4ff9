//! What runs only on request, and may wait for the device. It stands around a call's hook.
//!
//! A capture may be asked for at any time, so a few rare calls always note what it would need.

pub mod capture;
pub mod change;
pub mod check;
mod choice;
pub mod readback;

use crate::core::{Invocation, Thread, Tracer};
use crate::wire::Call;

/// The one branch by which a call leaves the core's path.
#[inline(always)]
pub fn is_wanted(tracer: &Tracer, call: Call) -> bool {
    wants_every_call(tracer) || call.is_launch() && capture::is_armed(tracer)
}

/// No call takes a shortcut then.
#[inline(always)]
pub fn wants_every_call(tracer: &Tracer) -> bool {
    tracer.check.is_some() || tracer.changes.is_some()
}

/// Stands in for [`crate::hooks::run`].
#[cold]
#[inline(never)]
pub fn run(thread: &Thread, invocation: &mut Invocation) {
    match &thread.tracer.changes {
        Some(changes) => changes.run(thread, invocation, inspect),
        None => inspect(thread, invocation),
    }
}

/// A check and a capture see a call as it has been changed.
fn inspect(thread: &Thread, invocation: &mut Invocation) {
    match &thread.tracer.check {
        Some(check) => check.run(thread, invocation),
        None => capture::run(thread, invocation),
    }
}
