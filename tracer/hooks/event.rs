//! The program's own events.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::command;
use super::queue::Queue;
use crate::invocation::{Invocation, array, narrow};
use crate::pending::{self, COMPLETE, EXECUTION_STATUS};
use crate::series::Series;
use crate::state::Tracer;
use crate::system;

const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;

/// The default is a user event.
#[derive(Default)]
pub struct Event {
    is_of_command: bool,
    queue: Option<Arc<Queue>>,
    series: Option<&'static Series>,
}

impl Drop for Event {
    fn drop(&mut self) {
        self.series.inspect(|series| _ = series.counts.live_events.fetch_sub(1, Relaxed));
    }
}

/// Notes the event that a successful call has given the program, if it asked for one.
pub fn register(
    tracer: &Tracer,
    event_out: usize,
    queue: Option<&Arc<Queue>>,
    series: Option<&'static Series>,
) -> Option<usize> {
    // SAFETY: the driver has just written the event there.
    let event = unsafe { (event_out as *const usize).as_ref() }.copied()?;
    series.inspect(|series| _ = series.counts.live_events.fetch_add(1, Relaxed));
    tracer.events.insert(event, Event { is_of_command: true, queue: queue.cloned(), series });
    Some(event)
}

fn queue_of(tracer: &Tracer, event: usize) -> Option<Arc<Queue>> {
    tracer.events.with(event, |event| event.queue.clone()).flatten()
}

pub fn wait(tracer: &Tracer, it: &mut Invocation) {
    let [count, list] = it.arguments();
    // SAFETY: the list holds `count` events.
    let events: &[usize] = unsafe { array(list, narrow(count)) };
    // Whoever waits for user events alone waits for the host, not for a device.
    if !events.iter().all(|&event| tracer.events.with(event, |it| it.is_of_command) == Some(false))
    {
        note_finished(tracer, events, command::wait(tracer, it));
    }
}

/// A program that polls has its timings collected when it learns that a command is complete.
pub fn get_info(tracer: &Tracer, it: &mut Invocation) {
    let [event, name, _size, value] = it.arguments();
    // SAFETY: a successful query has written a status there.
    let status = || unsafe { (value as *const i32).read_unaligned() };
    if narrow(name) == EXECUTION_STATUS && it.forward() && value != 0 && status() == COMPLETE {
        note_finished(tracer, &[event], [system::now(); 2]);
    }
}

fn note_finished(tracer: &Tracer, events: &[usize], wait @ [_, now]: [u64; 2]) {
    let mut collected = None;
    for &event in events {
        // Lists are mostly of one queue's events.
        let other = |event: &mut Event| {
            event.queue.as_ref().filter(|queue| Some(queue.id) != collected).cloned()
        };
        if let Some(queue) = tracer.events.with(event, other).flatten() {
            collected = Some(queue.id);
            pending::after_wait(tracer, &queue, now, None);
            if queue.is_in_order {
                pending::drained_if_last(tracer, &queue, events, wait);
            }
        }
    }
}

pub fn get_profiling_info(tracer: &Tracer, it: &mut Invocation) {
    let [event] = it.arguments();
    if queue_of(tracer, event).is_some_and(|queue| queue.withholds_timestamps()) {
        it.answer(PROFILING_INFO_NOT_AVAILABLE as usize);
    }
}
