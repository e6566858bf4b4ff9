//! The events of timed commands, from enqueueing until their timestamps are read.
//!
//! They are polled from the program's own calls. Callbacks cost more and are unreliable, and a
//! thread of the tracer's would compete for the driver's locks.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::hooks::queue::Queue;
use crate::lock::{SpinLock, lock};
use crate::series::Series;
use crate::state::Tracer;
use crate::system;
use crate::wire::{Call, Drained, SamplingError, Timed, UntimedRun};

pub const EXECUTION_STATUS: usize = 0x11d3;
pub const COMPLETE: i32 = 0;
/// QUEUED, SUBMIT, START and END.
const TIMESTAMPS: [usize; 4] = [0x1280, 0x1281, 0x1282, 0x1283];

/// Drivers slow down when thousands of events are held.
const MAX_PENDING: usize = 4096;
const MAX_PENDING_WHEN_EXACT: usize = 1 << 20;
/// A scan of an out-of-order queue stops after this many unfinished commands.
const MAX_MISSES: usize = 64;
/// Reading events amid a batch costs more than at its end, so a program's waits get time to come.
const SWEEP_INTERVAL_NS: u64 = 200_000_000;
const URGENT_SWEEP_INTERVAL_NS: u64 = 2_000_000;
/// With no more queues than this, each wait looks at all of them.
const FEW_QUEUES: usize = 4;

/// A wait may outlast the commands before it by this much for each, and by one hiccup of the host.
const SLACK_PER_COMMAND_NS: u64 = 100_000;
const SCHEDULER_DELAY_NS: u64 = 10_000_000;

pub struct Pending {
    pub event: usize,
    pub series: &'static Series,
    pub weight: u32,
    pub bytes: u64,
    pub enqueued: [u64; 2],
}

/// The start and end of a successful `clFinish`. The status of earlier commands need not be asked.
#[derive(Clone, Copy)]
pub struct Finish(pub [u64; 2]);

/// What a queue has been given and the timeline has not been told of.
#[derive(Default)]
pub struct Backlog {
    timed: VecDeque<(Pending, Option<UntimedRun>)>,
    /// The commands since the last timed one.
    untimed: Option<UntimedRun>,
    /// The program's event for the last of them, if it asked for one.
    last_event: Option<usize>,
    since_drained: Expectation,
    /// `PendingQueues::timed_ns` when the queue was last drained.
    timed_ns_when_drained: u64,
}

#[derive(Default)]
struct Expectation {
    /// The longest wait that the untimed commands account for.
    longest_ns: u64,
    has_untimed: bool,
}

impl Backlog {
    pub fn add_untimed(&mut self, at: u64, estimated_ns: u64, event: Option<usize>) {
        self.last_event = event;
        self.since_drained.longest_ns += 2 * estimated_ns + SLACK_PER_COMMAND_NS;
        self.since_drained.has_untimed = true;
        let stretch =
            self.untimed.get_or_insert(UntimedRun { commands: 0, since: at, estimated_ns: 0 });
        stretch.commands += 1;
        stretch.estimated_ns += estimated_ns;
    }
}

/// The queues that may have pending events.
#[derive(Default)]
pub struct PendingQueues {
    queues: SpinLock<Vec<Arc<Queue>>>,
    queue_count: AtomicUsize,
    last_id: AtomicU32,
    pending: AtomicUsize,
    swept_at: AtomicU64,
    /// The waiting that timed commands account for. A queue may wait for another's.
    timed_ns: AtomicU64,
}

impl PendingQueues {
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
    tracer.pending_queues.pending.load(Relaxed) < limit
}

/// Takes over one reference to the event.
pub fn add(tracer: &Tracer, queue: &Queue, pending: Pending) {
    tracer.pending_queues.pending.fetch_add(1, Relaxed);
    let mut backlog = lock(&queue.backlog);
    let untimed_before = backlog.untimed.take();
    backlog.timed.push_back((pending, untimed_before));
}

/// For a call that shows no progress by itself. It keeps the view live and the backlog short.
/// It `is_urgent` while a sampler lacks a first duration.
pub fn poll(tracer: &Tracer, now: u64, is_urgent: bool) {
    let PendingQueues { swept_at, pending, .. } = &tracer.pending_queues;
    let is_urgent = is_urgent || pending.load(Relaxed) > MAX_PENDING / 2;
    let interval = if is_urgent { URGENT_SWEEP_INTERVAL_NS } else { SWEEP_INTERVAL_NS };
    if now.saturating_sub(swept_at.load(Relaxed)) >= interval {
        swept_at.store(now, Relaxed);
        sweep(tracer);
    }
}

/// For a call that has waited for `queue`. Other queues may have finished with it.
pub fn after_wait(tracer: &Tracer, queue: &Queue, now: u64, finish: Option<Finish>) {
    let PendingQueues { swept_at, queue_count, pending, .. } = &tracer.pending_queues;
    if pending.load(Relaxed) > 0 {
        collect(tracer, queue, finish);
    }
    if queue_count.load(Relaxed) <= FEW_QUEUES {
        swept_at.store(now, Relaxed);
        sweep(tracer);
    } else {
        poll(tracer, now, false);
    }
}

/// Tells the timeline that the queue's latest untimed commands had finished when a wait ended.
pub fn drained(tracer: &Tracer, queue: &Queue, [start, at]: [u64; 2]) {
    let timed_ns = tracer.pending_queues.timed_ns.load(Relaxed);
    let (untimed, expected, timed_before) = {
        let Backlog { untimed, since_drained, timed_ns_when_drained, .. } =
            &mut *lock(&queue.backlog);
        (untimed.take(), mem::take(since_drained), mem::replace(timed_ns_when_drained, timed_ns))
    };
    if let Some(stretch) = untimed {
        tracer.channel.send(Drained { queue: queue.id, device: queue.device, stretch, at });
    }
    let unexplained_ns = (at - start)
        .saturating_sub(expected.longest_ns)
        .saturating_sub(timed_ns.wrapping_sub(timed_before));
    if expected.has_untimed && unexplained_ns > SCHEDULER_DELAY_NS {
        tracer.series_table.budget.boost(unexplained_ns);
        tracer.channel.send(SamplingError { ns: unexplained_ns });
    }
}

/// As [`drained`], if one of the finished `events` is that of the queue's latest command.
pub fn drained_if_last(tracer: &Tracer, queue: &Queue, events: &[usize], wait: [u64; 2]) {
    let last = lock(&queue.backlog).last_event;
    if last.is_some_and(|last| events.contains(&last)) {
        drained(tracer, queue, wait);
    }
}

fn sweep(tracer: &Tracer) {
    if tracer.pending_queues.pending.load(Relaxed) > 0 {
        let queues = lock(&tracer.pending_queues.queues).clone();
        queues.iter().for_each(|queue| collect(tracer, queue, None));
    }
}

/// Lets go of the events of a context's released queues, which would keep the context alive.
pub fn abandon(tracer: &Tracer, context: usize) {
    sweep(tracer);
    let queues = lock(&tracer.pending_queues.queues).clone();
    for queue in queues.iter().filter(|it| it.context == context && it.is_released.load(Relaxed)) {
        let timed = mem::take(&mut lock(&queue.backlog).timed);
        tracer.pending_queues.pending.fetch_sub(timed.len(), Relaxed);
        for (pending, _) in timed {
            queue.dispatch.call(Call::clReleaseEvent, &[pending.event]);
        }
    }
    tracer.pending_queues.prune();
}

/// Reports the queue's finished commands. They leave the backlog meanwhile, so that no lock is
/// held while the driver is asked.
pub fn collect(tracer: &Tracer, queue: &Queue, finish: Option<Finish>) {
    let mut timed = match &mut lock(&queue.backlog).timed {
        timed if timed.is_empty() => return,
        timed => mem::take(timed),
    };
    let (count, mut misses, mut took_ns) = (timed.len(), 0, 0);
    for _ in 0..count {
        let Some((pending, untimed_before)) = timed.pop_front() else { break };
        match inspect(queue, &pending, finish) {
            State::Finished { timestamps, seen } => {
                took_ns += SLACK_PER_COMMAND_NS
                    + report(tracer, queue, &pending, timestamps, seen, untimed_before);
            }
            State::Unfinished if queue.is_in_order => {
                timed.push_front((pending, untimed_before));
                break;
            }
            State::Unfinished => {
                timed.push_back((pending, untimed_before));
                misses += 1;
                if misses == MAX_MISSES { break } else { continue }
            }
            State::Failed => {}
        }
        queue.dispatch.call(Call::clReleaseEvent, &[pending.event]);
    }
    tracer.pending_queues.pending.fetch_sub(count - timed.len(), Relaxed);
    tracer.pending_queues.timed_ns.fetch_add(took_ns, Relaxed);
    let newer = &mut lock(&queue.backlog).timed;
    timed.append(newer);
    *newer = timed;
}

enum State {
    Finished { timestamps: [u64; 4], seen: u64 },
    Unfinished,
    Failed,
}

fn inspect(queue: &Queue, pending: &Pending, finish: Option<Finish>) -> State {
    let event = pending.event;
    let timestamps = || {
        TIMESTAMPS.map(|name| queue.dispatch.value(Call::clGetEventProfilingInfo, &[event, name]))
    };
    if let Some(Finish([called, returned])) = finish
        && pending.enqueued[1] < called
        && let [Some(queued), Some(submit), Some(start), Some(end)] = timestamps()
    {
        return State::Finished { timestamps: [queued, submit, start, end], seen: returned };
    }
    // Some drivers give timestamps of unfinished commands.
    match queue.dispatch.value::<i32>(Call::clGetEventInfo, &[event, EXECUTION_STATUS]) {
        Some(COMPLETE) => State::Finished {
            timestamps: timestamps().map(Option::unwrap_or_default),
            seen: system::now(),
        },
        Some(1..) => State::Unfinished,
        _ => State::Failed,
    }
}

/// Returns how much of a wait the command accounts for.
fn report(
    tracer: &Tracer,
    queue: &Queue,
    pending: &Pending,
    timestamps @ [.., start, end]: [u64; 4],
    seen: u64,
    untimed_before: Option<UntimedRun>,
) -> u64 {
    let Pending { series, weight, bytes, enqueued, .. } = *pending;
    // Whatever the driver says, it took no longer than the host saw it take.
    let duration_ns = end.saturating_sub(start).min(seen.saturating_sub(enqueued[0]));
    let (is_first, is_outlier) = {
        let mut sampler = lock(&series.sampler);
        let before = (sampler.has_no_duration(), sampler.is_outlier(duration_ns));
        sampler.observe(duration_ns);
        before
    };
    if is_outlier {
        tracer.series_table.budget.boost(duration_ns);
        // It stands for its block, which may have had no other like it.
        if weight > 1 {
            tracer
                .channel
                .send(SamplingError { ns: duration_ns.saturating_mul(u64::from(weight - 1)) });
        }
    }
    let (series, queue) = (series.id, queue.id);
    let timed = Timed { series, queue, weight, bytes, timestamps, enqueued, seen, untimed_before };
    tracer.channel.send(timed);
    // Drivers compile at a first launch, outside its timestamps.
    if is_first { seen.saturating_sub(enqueued[0]) } else { duration_ns }
}
