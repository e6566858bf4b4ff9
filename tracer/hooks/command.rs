//! What all commands have in common: being logged, counted, perhaps timed, and perhaps waited for.

use std::sync::Arc;

use super::event::{self, CommandEvent};
use super::queue::{self, Queue};
use crate::dispatch::SUCCESS;
use crate::invocation::Invocation;
use crate::lock::lock;
use crate::pending::{self, Pending};
use crate::series::Series;
use crate::thread::Thread;
use crate::wire::{Blocked, Call, LoggedCommand};
use crate::{backlog, profiling, system};

pub struct Command {
    pub series: &'static Series,
    pub bytes: u64,
    /// See [`LoggedCommand::detail`].
    pub detail: u32,
    /// The position of the argument that makes the call block, if it is set.
    pub blocking_flag: Option<usize>,
}

/// Makes the call, and says whether it succeeded.
pub fn enqueue(thread: &Thread, it: &mut Invocation, queue: &Arc<Queue>, command: Command) -> bool {
    let (tracer, Command { series, bytes, detail, blocking_flag }) = (thread.tracer, command);
    let mut start = system::now();
    let (weight, estimated_ns, awaits_first_duration) = {
        let mut sampler = lock(&series.sampler);
        let budget = &tracer.series_table.budget;
        let weight = if tracer.is_exact { Some(1) } else { sampler.choose(start, budget) };
        (weight, sampler.mean_duration_ns(), !tracer.is_exact && sampler.awaits_first_duration())
    };
    let weight = weight.filter(|_| pending::has_room(tracer));
    let mut stack = 0;
    if weight.is_some() {
        stack = tracer.stack();
        start = system::now();
    }
    let logged =
        LoggedCommand { enqueued_at: start, series: series.id as u16, stack: stack as u16, detail };
    let sequence = queue.backlog.begin(logged);

    let enqueued = profiling::enqueue(tracer, it, queue, weight.is_some(), blocking_flag);
    let during @ [_, end] = [start, system::now()];
    match blocking_flag {
        Some(_) => note_wait(thread, it.call, during),
        None => thread.add(|slot| &slot.enqueueing_ns, end - start),
    }
    if it.status() != SUCCESS {
        queue.backlog.mark_refused(sequence);
        enqueued.timed_event.inspect(|&event| _ = it.dispatch.call(Call::clReleaseEvent, &[event]));
        return false;
    }

    series.count(bytes);
    event::register(tracer, it, || CommandEvent::new(queue, Some((sequence, series)), &enqueued));
    match enqueued.timed_event.zip(weight) {
        Some((event, weight)) => {
            let (enqueued, untimed_before) = (during, queue.backlog.take_untimed());
            let timed =
                Pending { event, sequence, series, weight, bytes, stack, enqueued, untimed_before };
            pending::add(tracer, queue, timed);
        }
        None => queue.backlog.add_untimed(start, estimated_ns),
    }
    match blocking_flag {
        Some(_) => note_finished(thread, queue, Some(sequence + 1), during),
        None => pending::poll(tracer, end, awaits_first_duration),
    }
    true
}

/// For a command that is neither a kernel nor a transfer. Only its event is of interest.
pub fn enqueue_uncounted(thread: &Thread, it: &mut Invocation) -> bool {
    queue::with(thread, it, |it, queue| {
        let enqueued = profiling::enqueue_untimed(thread.tracer, it, queue);
        if it.status() == SUCCESS {
            event::register(thread.tracer, it, || CommandEvent::new(queue, None, &enqueued));
        }
    });
    it.result();
    it.status() == SUCCESS
}

/// A wait has shown that a command has finished, which `count` commands of its queue lead up to.
pub fn note_finished(thread: &Thread, queue: &Queue, count: Option<u64>, wait: [u64; 2]) {
    let count = count.filter(|_| queue.is_in_order);
    count.inspect(|&count| queue.backlog.mark_finished(count));
    pending::after_wait(thread.tracer, queue, wait[1]);
    if count == Some(queue.backlog.enqueued()) {
        backlog::drained(thread.tracer, queue, wait);
    }
}

/// Makes a call that only waits, and returns its start and end.
pub fn wait(thread: &Thread, it: &mut Invocation) -> [u64; 2] {
    let start = system::now();
    it.forward();
    let during = [start, system::now()];
    note_wait(thread, it.call, during);
    during
}

fn note_wait(thread: &Thread, call: Call, during @ [start, end]: [u64; 2]) {
    thread.add(|slot| &slot.waiting_ns, end - start);
    thread.add(|slot| &slot.waits, 1);
    thread.tracer.channel.send(Blocked { call, during });
}
