//! The program's own events.

use std::sync::Arc;

use super::command;
use super::queue::Queue;
use crate::invocation::{Invocation, array, narrow};
use crate::pending::{self, COMPLETE, EXECUTION_STATUS};
use crate::state::Tracer;
use crate::system;

const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;

fn queue_of(tracer: &Tracer, event: usize) -> Option<Arc<Queue>> {
    tracer.events.with(event, |queue| queue.clone()).flatten()
}

pub fn wait(tracer: &Tracer, it: &mut Invocation) {
    let [count, list] = it.arguments();
    // SAFETY: the list holds `count` events.
    let events: &[usize] = unsafe { array(list, narrow(count)) };
    let [_, now] = command::wait(tracer, it);
    note_finished(tracer, events, now);
}

/// A program that polls has its timings collected when it learns that a command is complete.
pub fn get_info(tracer: &Tracer, it: &mut Invocation) {
    let [event, name, _size, value] = it.arguments();
    // SAFETY: a successful query has written a status there.
    let status = || unsafe { (value as *const i32).read_unaligned() };
    if narrow(name) == EXECUTION_STATUS && it.forward() && value != 0 && status() == COMPLETE {
        note_finished(tracer, &[event], system::now());
    }
}

fn note_finished(tracer: &Tracer, events: &[usize], now: u64) {
    let mut collected = None;
    for &event in events {
        // Lists are mostly of one queue's events.
        let other = |queue: &mut Option<Arc<Queue>>| {
            queue.as_ref().filter(|queue| Some(queue.id) != collected).cloned()
        };
        if let Some(queue) = tracer.events.with(event, other).flatten() {
            collected = Some(queue.id);
            pending::after_wait(tracer, &queue, now, None);
            if queue.is_in_order {
                pending::drained_if_last(tracer, &queue, events, now);
            }
        }
    }
}

pub fn get_profiling_info(tracer: &Tracer, it: &mut Invocation) {
    let [event] = it.arguments();
    if queue_of(tracer, event).is_some_and(|queue| queue.withholds_stamps()) {
        it.answer(PROFILING_INFO_NOT_AVAILABLE as usize);
    }
}
