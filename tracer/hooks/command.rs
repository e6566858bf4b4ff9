//! What all commands have in common: being counted, perhaps timed, and perhaps waited for.

use std::sync::Arc;

use super::event;
use super::queue::{self, Queue};
use crate::invocation::Invocation;
use crate::lock::lock;
use crate::pending::{self, Pending};
use crate::series::Series;
use crate::state::Tracer;
use crate::system;
use crate::thread;
use crate::wire::{Blocked, Call};

pub struct Command {
    pub series: &'static Series,
    pub bytes: u64,
    pub is_blocking: bool,
}

/// The queue that an enqueueing call names first. With none, the driver will refuse the call.
pub fn queue_of(tracer: &Tracer, it: &Invocation) -> Option<Arc<Queue>> {
    let [handle] = it.arguments();
    queue::find(tracer, it.dispatch, handle)
}

/// Makes the call, and says whether it succeeded.
pub fn enqueue(tracer: &Tracer, it: &mut Invocation, queue: &Arc<Queue>, command: Command) -> bool {
    let Command { series, bytes, is_blocking } = command;
    let start = system::now();
    let (weight, estimated_ns, awaits_first_duration) = {
        let mut sampler = lock(&series.sampler);
        let weight = if tracer.is_exact {
            Some(1)
        } else {
            sampler.choose(start, &tracer.series_table.budget)
        };
        (weight, sampler.mean_duration_ns(), !tracer.is_exact && sampler.awaits_first_duration())
    };
    let weight = weight.filter(|_| queue.has_profiling && pending::has_room(tracer));

    let (position, mut own_event) = (it.last_position(), 0usize);
    let [event_out] = it.arguments_from(position);
    let succeeded = if weight.is_some() && event_out == 0 {
        it.forward_changed(|arguments| arguments[position] = &raw mut own_event as usize)
    } else {
        it.forward()
    };
    let end = system::now();
    if is_blocking {
        note_wait(tracer, it.call, [start, end]);
    } else {
        thread::add(tracer, |slot| &slot.enqueueing_ns, end - start);
    }
    if !succeeded {
        return false;
    }

    series.count(bytes);
    let programs_event = event::register(tracer, event_out, Some(queue), Some(series));
    let retained =
        |&event: &usize| weight.is_some() && queue.dispatch.call(Call::clRetainEvent, &[event]);
    match (weight, programs_event.filter(retained).unwrap_or(own_event)) {
        (Some(weight), event @ 1..) => {
            pending::add(
                tracer,
                queue,
                Pending { event, series, weight, bytes, enqueued: [start, end] },
            );
        }
        _ => lock(&queue.backlog).add_untimed(start, estimated_ns, programs_event),
    }
    if is_blocking {
        pending::after_wait(tracer, queue, end, None);
        if queue.is_in_order {
            pending::drained(tracer, queue, [start, end]);
        }
    } else {
        pending::poll(tracer, end, awaits_first_duration);
    }
    true
}

/// For a command that is neither a kernel nor a transfer. Only its event is of interest.
pub fn enqueue_uncounted(tracer: &Tracer, it: &mut Invocation) -> bool {
    let [handle] = it.arguments();
    let [event_out] = it.arguments_from(it.last_position());
    let succeeded = it.forward();
    if succeeded {
        let queue = queue::find(tracer, it.dispatch, handle);
        event::register(tracer, event_out, queue.as_ref(), None);
    }
    succeeded
}

/// Makes a call that only waits, and returns its start and end.
pub fn wait(tracer: &Tracer, it: &mut Invocation) -> [u64; 2] {
    let start = system::now();
    it.forward();
    let end = system::now();
    note_wait(tracer, it.call, [start, end]);
    [start, end]
}

fn note_wait(tracer: &Tracer, call: Call, during @ [start, end]: [u64; 2]) {
    thread::add(tracer, |slot| &slot.waiting_ns, end - start);
    thread::add(tracer, |slot| &slot.waits, 1);
    tracer.channel.send(Blocked { call, during });
}
