//! What a queue has been given: its command log, and what the timeline has not been told of.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use super::pending::{self, Pending};
use super::state::Tracer;
use crate::hooks::Queue;
use crate::runtime::lock::lock_if_free;
use crate::runtime::{SpinLock, lock, system, try_lock};
use crate::wire::{
    COMMAND_LOGS, CommandLog, Drained, LoggedCommand, Region, Ticket, UnexplainedWait, UntimedRun,
};

/// A wait may outlast the commands before it by this much for each, and by one scheduling delay.
pub const SLACK_PER_COMMAND_NS: u64 = 100_000;
pub const SCHEDULER_DELAY_NS: u64 = 10_000_000;

/// It never starts again, since a callback may outlive an attachment.
static TENANCIES: AtomicU64 = AtomicU64::new(0);

/// Which queue has each of the command logs.
#[derive(Default)]
pub struct CommandLogs {
    tenants: SpinLock<[Weak<Queue>; COMMAND_LOGS]>,
    /// They are handed out in turn, so that cltop has time to read a released queue's.
    next: AtomicUsize,
}

impl CommandLogs {
    /// Gives a new queue a log, unless live queues have them all. A released queue's commands run
    /// on, so it loses its log before they are known to have finished only if no other is left.
    pub fn assign(&self, region: &'static Region, queue: &Arc<Queue>) {
        let (mut tenants, first) = (lock(&self.tenants), self.next.load(Relaxed));
        let turns = (first..first + COMMAND_LOGS).map(|turn| turn % COMMAND_LOGS);
        let vacant = turns
            .map(|index| (index, tenants[index].upgrade()))
            .filter(|(_, tenant)| {
                tenant.as_ref().is_none_or(|queue| queue.is_released.load(Relaxed))
            })
            .min_by_key(|(_, tenant)| tenant.as_ref().is_some_and(|queue| queue.backlog.is_busy()));
        let Some((index, former)) = vacant else { return };
        if let Some(former) = former {
            lock(&former.backlog.unreported).log = None;
        }
        let (log, tenancy) = (&region.command_logs[index], TENANCIES.fetch_add(1, Relaxed) + 1);
        log.restart(tenancy, queue.id, queue.device, queue.is_in_order);
        tenants[index] = Arc::downgrade(queue);
        lock(&queue.backlog.unreported).log = Some((index, log));
        self.next.store(index + 1, Relaxed);
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Backlog {
    /// The next command's sequence number. It changes only under the lock.
    enqueued: AtomicU64,
    /// The commands with lower sequence numbers are known to have finished.
    finished: AtomicU64,
    unreported: SpinLock<Unreported>,
}

#[derive(Default)]
#[repr(C)]
struct Unreported {
    /// Its index, and the log. It is written only under the lock, so that it can be taken away.
    log: Option<(usize, &'static CommandLog)>,
    /// The commands since the last timed one.
    untimed: UntimedRun,
    /// The longest wait that earlier runs since the queue was last drained account for.
    longest_wait_ns: u64,
    /// `PendingQueues::timed_ns` at that time.
    timed_ns_when_drained: u64,
    timed: VecDeque<Pending>,
}

impl Unreported {
    #[inline(always)]
    fn add_untimed(&mut self, since: u64, estimated_ns: u64) {
        let run = &mut self.untimed;
        if run.commands == 0 {
            std::hint::cold_path();
            run.since = since;
        }
        run.commands += 1;
        run.estimated_ns += estimated_ns;
    }

    fn take_untimed(&mut self) -> Option<UntimedRun> {
        let run = Some(mem::take(&mut self.untimed)).filter(|run| run.commands > 0)?;
        self.longest_wait_ns += 2 * run.estimated_ns + SLACK_PER_COMMAND_NS * run.commands;
        Some(run)
    }
}

impl Backlog {
    /// Logs a command that is about to be enqueued, and returns its sequence number. One that will
    /// not be timed comes with its estimated duration.
    #[inline(always)]
    pub fn begin(&self, command: LoggedCommand, estimated_ns: Option<u64>) -> u64 {
        self.log(&mut lock(&self.unreported), command, estimated_ns)
    }

    /// The same for an untimed command, if the lock is free and `admit`, which runs under it, agrees.
    #[inline(always)]
    pub fn begin_if<T>(
        &self,
        command: LoggedCommand,
        estimated_ns: u64,
        admit: impl FnOnce() -> Option<T>,
    ) -> Option<(u64, T)> {
        let mut unreported = lock_if_free(&self.unreported)?;
        let admission = admit()?;
        Some((self.log(&mut unreported, command, Some(estimated_ns)), admission))
    }

    /// Runs `body` while no command can be admitted.
    pub fn locked<T>(&self, body: impl FnOnce() -> Option<T>) -> Option<T> {
        try_lock(&self.unreported).and_then(|_locked| body())
    }

    #[inline(always)]
    fn log(
        &self,
        unreported: &mut Unreported,
        command: LoggedCommand,
        estimated_ns: Option<u64>,
    ) -> u64 {
        let sequence = self.enqueued.load(Relaxed);
        self.enqueued.store(sequence + 1, Relaxed);
        if let Some((_, log)) = unreported.log {
            log.write(sequence, command);
            system::prefetch_for_writing(log.address_ahead(sequence));
        }
        estimated_ns.inspect(|&ns| unreported.add_untimed(command.enqueued_at, ns));
        sequence
    }

    /// Takes back what [`Self::begin`] was told.
    #[cold]
    pub fn mark_refused(&self, sequence: u64, estimated_ns: Option<u64>) {
        let Unreported { untimed, log, .. } = &mut *lock(&self.unreported);
        log.inspect(|(_, log)| log.mark_refused(sequence));
        if let Some(ns) = estimated_ns.filter(|_| untimed.commands > 0) {
            untimed.commands -= 1;
            untimed.estimated_ns = untimed.estimated_ns.saturating_sub(ns);
        }
    }

    pub fn enqueued(&self) -> u64 {
        self.enqueued.load(Relaxed)
    }

    pub fn has_finished(&self, sequence: u64) -> bool {
        sequence < self.finished.load(Relaxed)
    }

    /// The commands with sequence numbers below `count` have finished.
    pub fn mark_finished(&self, count: u64) {
        let is_news = || self.finished.load(Relaxed) < count;
        if is_news()
            && let Some(unreported) = try_lock(&self.unreported).filter(|_| is_news())
        {
            self.finished.store(count, Relaxed);
            unreported.log.inspect(|(_, log)| log.finished.store(count, Relaxed));
        }
    }

    fn is_busy(&self) -> bool {
        self.finished.load(Relaxed) < self.enqueued()
    }

    /// Names a command to a callback, if it is in a log.
    pub fn ticket(&self, sequence: u64) -> Option<Ticket> {
        let unreported = try_lock(&self.unreported)?;
        unreported.log.map(|(index, log)| Ticket::new(index, log, sequence))
    }

    /// For a command that was to be timed, and could not be.
    pub fn add_untimed(&self, at: u64, estimated_ns: u64) {
        lock(&self.unreported).add_untimed(at, estimated_ns);
    }

    pub fn take_untimed(&self) -> Option<UntimedRun> {
        try_lock(&self.unreported)?.take_untimed()
    }

    /// Gives the command back if there is no room for it.
    pub fn add_timed(&self, pending: Pending) -> Result<(), Pending> {
        let Some(mut unreported) = try_lock(&self.unreported) else { return Err(pending) };
        if unreported.timed.try_reserve(1).is_err() {
            return Err(pending);
        }
        unreported.timed.push_back(pending);
        Ok(())
    }

    pub fn has_timed(&self) -> bool {
        !lock(&self.unreported).timed.is_empty()
    }

    /// Lends the timed commands to `visit`, which may call the driver since no lock is held.
    pub fn with_timed(&self, visit: impl FnOnce(&mut VecDeque<Pending>)) {
        let mut timed = match &mut lock(&self.unreported).timed {
            timed if timed.is_empty() => return,
            timed => mem::take(timed),
        };
        visit(&mut timed);
        let newer = &mut lock(&self.unreported).timed;
        timed.append(newer);
        *newer = timed;
    }
}

/// Tells the timeline that the queue's latest untimed commands had finished when a wait ended.
pub fn drained(tracer: &Tracer, queue: &Queue, [start, at]: [u64; 2]) {
    let timed_ns = tracer.pending_queues.timed_ns();
    let (untimed, longest_wait_ns, timed_before) = {
        let unreported = &mut *lock(&queue.backlog.unreported);
        let run = unreported.take_untimed();
        let Unreported { longest_wait_ns, timed_ns_when_drained, .. } = unreported;
        (run, mem::take(longest_wait_ns), mem::replace(timed_ns_when_drained, timed_ns))
    };
    if let Some(run) = untimed {
        tracer.channel.send(Drained { queue: queue.id, device: queue.device, run, at });
    }
    let unexplained_ns = (at - start)
        .saturating_sub(longest_wait_ns)
        .saturating_sub(timed_ns.wrapping_sub(timed_before));
    if longest_wait_ns > 0 {
        doubt_sample(tracer, unexplained_ns);
    }
}

/// A GPU's driver blocks a launch while its queue is full. That is a wait for the command at the
/// queue's head, so if no timed command accounts for it, the sample has missed a long one.
#[cold]
pub fn launch_stalled(tracer: &Tracer, queue: &Queue, [start, end]: [u64; 2]) {
    // A CPU device's threads keep the launching one from its core. Callbacks leave no list of work.
    if queue.quirks.runs_in_process || queue.quirks.needs_callbacks {
        return;
    }
    let untimed_ns: u64 = {
        let Unreported { timed, untimed, .. } = &*lock(&queue.backlog.unreported);
        let runs = timed.iter().flat_map(|pending| &pending.untimed_before).chain([untimed]);
        runs.map(|run| run.estimated_ns).sum()
    };
    let timed_before = tracer.pending_queues.timed_ns();
    pending::sweep(tracer, None);
    let timed_ns = tracer.pending_queues.timed_ns().wrapping_sub(timed_before);
    doubt_sample(tracer, (end - start).saturating_sub(timed_ns).saturating_sub(2 * untimed_ns));
}

fn doubt_sample(tracer: &Tracer, unexplained_ns: u64) {
    if unexplained_ns > SCHEDULER_DELAY_NS {
        tracer.series_table.budget.boost(unexplained_ns);
        tracer.series_table.all().iter().for_each(|series| series.sampler.interrupt());
        tracer.channel.send(UnexplainedWait { ns: unexplained_ns });
    }
}
