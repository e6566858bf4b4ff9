//! The events of timed commands, from enqueueing until their stamps are read.
//!
//! They are polled from the program's own calls. Callbacks cost more and are unreliable, and a
//! thread of the tracer's would compete for the driver's locks.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::hooks::queue::Queue;
use crate::registry::lock;
use crate::series::Series;
use crate::state::Tracer;
use crate::system;
use crate::wire::{Call, Drained, Stretch, Timed};

pub const EXECUTION_STATUS: usize = 0x11d3;
pub const COMPLETE: i32 = 0;
/// QUEUED, SUBMIT, START and END.
const STAMPS: [usize; 4] = [0x1280, 0x1281, 0x1282, 0x1283];

/// Drivers slow down when thousands of events are held.
const MAX_PENDING: usize = 4096;
const MAX_PENDING_WHEN_EXACT: usize = 1 << 20;
/// A scan of an out-of-order queue stops after this many unfinished commands.
const MAX_MISSES: usize = 64;
const SWEEP_INTERVAL_NS: u64 = 20_000_000;
/// With no more queues than this, each wait looks at all of them.
const FEW_QUEUES: usize = 8;

pub struct Pending {
    pub event: usize,
    pub series: &'static Series,
    pub weight: u32,
    pub bytes: u64,
    pub enqueued: [u64; 2],
}

/// What a queue has been given and the timeline has not been told of.
#[derive(Default)]
pub struct Backlog {
    timed: VecDeque<(Pending, Option<Stretch>)>,
    /// The commands since the last timed one.
    untimed: Option<Stretch>,
    /// The program's event for the last of them, if it asked for one.
    last_event: Option<usize>,
}

impl Backlog {
    pub fn add_untimed(&mut self, at: u64, estimated_ns: u64, event: Option<usize>) {
        self.last_event = event;
        let stretch =
            self.untimed.get_or_insert(Stretch { commands: 0, since: at, estimated_ns: 0 });
        stretch.commands += 1;
        stretch.estimated_ns += estimated_ns;
    }
}

/// The queues that may have pending events.
#[derive(Default)]
pub struct Watchlist {
    queues: Mutex<Vec<Arc<Queue>>>,
    queue_count: AtomicUsize,
    last_id: AtomicU32,
    pending: AtomicUsize,
    swept_at: AtomicU64,
}

impl Watchlist {
    pub fn next_id(&self) -> u32 {
        self.last_id.fetch_add(1, Relaxed).wrapping_add(1)
    }

    pub fn watch(&self, queue: Arc<Queue>) {
        lock(&self.queues).push(queue);
        self.queue_count.fetch_add(1, Relaxed);
    }

    /// Forgets released queues, once their events are done with.
    pub fn prune(&self) {
        let mut queues = lock(&self.queues);
        queues.retain(|queue| {
            !queue.is_released.load(Relaxed) || !lock(&queue.backlog).timed.is_empty()
        });
        self.queue_count.store(queues.len(), Relaxed);
    }
}

pub fn has_room(tracer: &Tracer) -> bool {
    let limit = if tracer.is_exact { MAX_PENDING_WHEN_EXACT } else { MAX_PENDING };
    tracer.watchlist.pending.load(Relaxed) < limit
}

/// Takes over one reference to the event.
pub fn add(tracer: &Tracer, queue: &Queue, pending: Pending) {
    tracer.watchlist.pending.fetch_add(1, Relaxed);
    let mut backlog = lock(&queue.backlog);
    let untimed_before = backlog.untimed.take();
    backlog.timed.push_back((pending, untimed_before));
}

/// For a call that shows no progress by itself. It keeps the view live and the backlog short.
pub fn poll(tracer: &Tracer, now: u64) {
    let swept_at = &tracer.watchlist.swept_at;
    if now.saturating_sub(swept_at.load(Relaxed)) >= SWEEP_INTERVAL_NS {
        swept_at.store(now, Relaxed);
        sweep(tracer);
    }
}

/// For a call that has waited for `queue`. Other queues may have finished with it.
pub fn after_wait(tracer: &Tracer, queue: &Queue, now: u64) {
    if tracer.watchlist.queue_count.load(Relaxed) <= FEW_QUEUES {
        sweep(tracer);
    } else {
        collect(tracer, queue);
        poll(tracer, now);
    }
}

/// Tells the timeline that the queue's latest untimed commands had finished by `at`.
pub fn drained(tracer: &Tracer, queue: &Queue, at: u64) {
    let untimed = lock(&queue.backlog).untimed.take();
    if let Some(stretch) = untimed {
        tracer.channel.send(Drained { queue: queue.id, device: queue.device, stretch, at });
    }
}

/// As [`drained`], if `event`, which has finished, is that of the queue's latest command.
pub fn drained_if_last(tracer: &Tracer, queue: &Queue, event: usize, at: u64) {
    if lock(&queue.backlog).last_event == Some(event) {
        drained(tracer, queue, at);
    }
}

fn sweep(tracer: &Tracer) {
    if tracer.watchlist.pending.load(Relaxed) > 0 {
        let queues = lock(&tracer.watchlist.queues).clone();
        queues.iter().for_each(|queue| collect(tracer, queue));
    }
}

/// Lets go of the events of a context's released queues, which would keep the context alive.
pub fn abandon(tracer: &Tracer, context: usize) {
    sweep(tracer);
    let queues = lock(&tracer.watchlist.queues).clone();
    for queue in queues.iter().filter(|it| it.context == context && it.is_released.load(Relaxed)) {
        let timed = std::mem::take(&mut lock(&queue.backlog).timed);
        timed.iter().for_each(|(pending, _)| release(tracer, queue, pending));
    }
    tracer.watchlist.prune();
}

/// Reports the queue's finished commands. They leave the backlog meanwhile, so that no lock is
/// held while the driver is asked.
pub fn collect(tracer: &Tracer, queue: &Queue) {
    let mut timed = match &mut lock(&queue.backlog).timed {
        timed if timed.is_empty() => return,
        timed => std::mem::take(timed),
    };
    let mut misses = 0;
    for _ in 0..timed.len() {
        let Some((pending, untimed_before)) = timed.pop_front() else { break };
        let subject = [pending.event, EXECUTION_STATUS];
        match queue.driver.value::<i32>(Call::clGetEventInfo, &subject) {
            Some(COMPLETE) => report(tracer, queue, &pending, untimed_before),
            Some(1..) if queue.is_in_order => {
                timed.push_front((pending, untimed_before));
                break;
            }
            Some(1..) => {
                timed.push_back((pending, untimed_before));
                misses += 1;
                if misses == MAX_MISSES { break } else { continue }
            }
            // A failed command has no times.
            _ => {}
        }
        release(tracer, queue, &pending);
    }
    let newer = &mut lock(&queue.backlog).timed;
    timed.append(newer);
    *newer = timed;
}

fn report(tracer: &Tracer, queue: &Queue, pending: &Pending, untimed_before: Option<Stretch>) {
    let Pending { event, series, weight, bytes, enqueued } = *pending;
    let stamp = |name| queue.driver.value(Call::clGetEventProfilingInfo, &[event, name]);
    let stamps @ [.., start, end]: [u64; 4] = STAMPS.map(|name| stamp(name).unwrap_or(0));
    let seen = system::now();
    // Whatever the driver says, it took no longer than the host saw it take.
    lock(&series.sampler).observe(end.saturating_sub(start).min(seen.saturating_sub(enqueued[0])));
    let (series, queue) = (series.id, queue.id);
    tracer.channel.send(Timed {
        series,
        queue,
        weight,
        bytes,
        stamps,
        enqueued,
        seen,
        untimed_before,
    });
}

fn release(tracer: &Tracer, queue: &Queue, pending: &Pending) {
    queue.driver.call(Call::clReleaseEvent, &[pending.event]);
    tracer.watchlist.pending.fetch_sub(1, Relaxed);
}
