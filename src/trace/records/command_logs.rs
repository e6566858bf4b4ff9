//! Copies the untimed commands out of a process's command logs before they are overwritten, and
//! keeps them until a record says when they had finished.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use crate::model::Nanos;
use crate::model::clock::SECOND;
use crate::wire::{COMMAND_LOGS, CommandLog, LOGGED_COMMANDS, UntimedRun};

/// For one queue. The tracer may take 200 ms to report a command, at a million a second.
const MAX_WAITING: usize = 1 << 18;
/// A command that much older than its queue's latest run has lost its record.
const MAX_LATENESS: Nanos = 5 * SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UntimedCommand {
    pub sequence: u64,
    pub enqueued_at: Nanos,
    pub series: u16,
    /// A transfer's bytes.
    pub detail: u32,
    /// The log was overrun just before it.
    follows_loss: bool,
}

#[derive(Default)]
pub struct CommandLogReader {
    /// For each log: its queue, and the next sequence number to read.
    cursors: [(u32, u64); COMMAND_LOGS],
    queues: FxHashMap<u32, WaitingCommands>,
    /// The latest poll found a log that would be overrun if it were polled much less often.
    pub is_filling_fast: bool,
}

#[derive(Default)]
struct WaitingCommands {
    commands: VecDeque<UntimedCommand>,
    has_gap: bool,
    /// Records have accounted for the commands before this sequence number.
    reported: u64,
    finished: u64,
}

impl CommandLogReader {
    /// Call it after taking records off the ring, so that their commands are here.
    pub fn poll(&mut self, logs: &[CommandLog]) {
        self.is_filling_fast = false;
        for (log, cursor) in logs.iter().zip(&mut self.cursors) {
            let queue = log.queue.load(Acquire) as u32;
            if cursor.0 != queue {
                *cursor = (queue, 0);
            }
            if queue != 0 {
                let (waiting, from) = (self.queues.entry(queue).or_default(), cursor.1);
                cursor.1 = waiting.copy(log, queue, from);
                self.is_filling_fast |= cursor.1.saturating_sub(from) > LOGGED_COMMANDS as u64 / 8;
            }
        }
        // A queue that has lost its log was released long ago.
        if self.queues.len() > 4 * COMMAND_LOGS {
            self.queues.retain(|queue, _| self.cursors.iter().any(|(own, _)| own == queue));
        }
    }

    /// The commands of a run that had all been enqueued by `until`. `None` if any is missing.
    pub fn take(
        &mut self,
        queue: u32,
        run: &UntimedRun,
        until: Nanos,
    ) -> Option<impl ExactSizeIterator<Item = UntimedCommand>> {
        let WaitingCommands { commands, reported, .. } = self.queues.get_mut(&queue)?;
        let is_stale = |command: &mut UntimedCommand| {
            command.enqueued_at < run.since.saturating_sub(MAX_LATENESS)
        };
        while commands.pop_front_if(is_stale).is_some() {}
        let first = commands.partition_point(|command| command.enqueued_at < run.since);
        let end = commands.partition_point(|command| command.enqueued_at <= until).max(first);
        // Threads that share a queue may finish their calls in another order than they began them.
        let count = usize::try_from(run.commands).ok().filter(|&count| count <= end);
        let found = count.map(|count| first.min(end - count)..first.min(end - count) + count);
        let whole = found.filter(|found| {
            commands
                .range(found.clone())
                .all(|command| !command.follows_loss || command.enqueued_at == run.since)
        });
        let Some(found) = whole else {
            commands.drain(first..end);
            return None;
        };
        let last = commands.range(found.clone()).next_back();
        *reported = last.map_or(0, |last| last.sequence + 1).max(*reported);
        Some(commands.drain(found))
    }

    /// A timed command without a stack looks untimed in the log.
    pub fn note_timed(&mut self, queue: u32, sequence: u64) {
        let Some(waiting) = self.queues.get_mut(&queue) else { return };
        waiting.reported = waiting.reported.max(sequence.saturating_add(1));
        if let Ok(at) = waiting.commands.binary_search_by_key(&sequence, |it| it.sequence) {
            waiting.commands.remove(at);
        }
    }

    /// Each queue's last commands, which no record will follow, and how many of the queue's
    /// commands are known to have finished.
    pub fn take_rest(&mut self) -> impl Iterator<Item = (u32, Vec<UntimedCommand>, u64)> {
        self.queues.drain().map(|(queue, WaitingCommands { commands, reported, finished, .. })| {
            (
                queue,
                commands.into_iter().filter(|command| command.sequence >= reported).collect(),
                finished,
            )
        })
    }
}

impl WaitingCommands {
    /// Returns the next sequence number to read.
    fn copy(&mut self, log: &CommandLog, queue: u32, from: u64) -> u64 {
        let held = log.sequences();
        // A command is logged before the driver sees it, so the newest may have been refused since.
        let is_refused = |command: &mut UntimedCommand| {
            log.read(command.sequence).is_none() && log.sequences().contains(&command.sequence)
        };
        self.commands.pop_back_if(is_refused);
        let (before, finished) = (self.commands.len(), log.finished.load(Relaxed));
        self.has_gap |= from < held.start;
        for sequence in from.max(held.start)..held.end {
            match log.read(sequence) {
                Some(logged) if logged.stack == 0 => self.commands.push_back(UntimedCommand {
                    sequence,
                    enqueued_at: logged.enqueued_at,
                    series: logged.series,
                    detail: logged.detail,
                    follows_loss: std::mem::take(&mut self.has_gap),
                }),
                Some(_) => {}
                None => self.has_gap |= !log.sequences().contains(&sequence),
            }
        }
        match log.queue.load(Acquire) == u64::from(queue) {
            true => self.finished = finished,
            false => self.commands.truncate(before),
        }
        if self.commands.len() > MAX_WAITING {
            self.commands.drain(..self.commands.len() - MAX_WAITING);
            self.commands[0].follows_loss = true;
        }
        held.end
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::wire::LoggedCommand;

    /// Command `n` is enqueued at `10 n`.
    struct Fixture(Box<CommandLog>, CommandLogReader);

    impl Fixture {
        fn new() -> Self {
            // SAFETY: zeros are valid atomics.
            let log = unsafe { Box::<CommandLog>::new_zeroed().assume_init() };
            log.restart(1, 1, 0, true);
            Self(log, CommandLogReader::default())
        }

        fn enqueue(&mut self, sequences: Range<u64>, stack: u16) {
            for at in sequences {
                let command = LoggedCommand { enqueued_at: at * 10, series: 3, stack, detail: 0 };
                self.0.write(at, command);
            }
            self.1.poll(std::slice::from_ref(&*self.0));
        }

        fn take(&mut self, first: u64, commands: u64, last: u64) -> Option<Vec<u64>> {
            let run = UntimedRun { commands, since: first * 10, estimated_ns: 0 };
            Some(self.1.take(1, &run, last * 10)?.map(|it| it.sequence).collect())
        }
    }

    #[test]
    fn runs_get_their_own_commands_in_any_order_without_timed_or_refused_ones() {
        let mut fixture = Fixture::new();
        fixture.enqueue(0..3, 0);
        fixture.0.mark_refused(2);
        fixture.enqueue(3..4, 7);
        fixture.enqueue(4..8, 0);
        fixture.1.note_timed(1, 6);
        assert_eq!(fixture.take(4, 2, 6), Some(vec![4, 5]));
        assert_eq!(fixture.take(0, 2, 3), Some(vec![0, 1]));
        let (_, rest, _) = fixture.1.take_rest().next().unwrap();
        assert_eq!(rest.iter().map(|it| it.sequence).collect::<Vec<_>>(), [7]);
    }

    #[test]
    fn a_run_is_whole_or_not_named_at_all_however_the_log_is_overrun() {
        let (mut fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(13));
        let (mut written, mut taken, mut outcomes) = (0, 0, [0; 2]);
        for _ in 0..20 {
            let burst = random.u64(1..LOGGED_COMMANDS as u64 * 3 / 2);
            fixture.enqueue(written..written + burst, 0);
            written += burst;
            while let count = random.u64(1..900)
                && taken + count <= written
            {
                let found = fixture.take(taken, count, taken + count - 1);
                outcomes[usize::from(found.is_some())] += 1;
                assert!(found.is_none_or(|found| found.into_iter().eq(taken..taken + count)));
                taken += count;
            }
        }
        assert!(outcomes[0] > 0 && outcomes[1] > 4 * outcomes[0], "{outcomes:?}");
    }
}
