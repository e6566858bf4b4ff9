//! Which logged commands the driver has called back for.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{COMMAND_LOGS, CommandLog};

const MARKS: usize = 1_024;

/// What the driver's callbacks have said of timed commands, and the state of user events.
#[repr(C, align(64))]
pub struct Progress {
    pub completions: AtomicU64,
    pub user_events_created: AtomicU64,
    pub user_events_set: AtomicU64,
    pub user_events_failed: AtomicU64,
    /// The latest queue whose unsubmitted command got a callback, until it is flushed. Else 0.
    pub unflushed_queue: AtomicU64,
    /// A [`Ticket`] and a [`Mark`] in each word.
    marks: [[AtomicU64; MARKS]; COMMAND_LOGS],
}

/// Names a logged command in one word, which a callback can carry. From the top: 5 bits of its log,
/// 19 of that log's tenancy, 38 of its sequence number, and 2 that are left for its [`Mark`].
#[derive(Clone, Copy)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// The driver will report its end before it starts a command that depends on it.
    Watched = 1,
    Complete = 2,
}

impl Ticket {
    pub fn new(index: usize, log: &CommandLog, sequence: u64) -> Self {
        Self((index as u64) << 59 | log.tenancy.load(Relaxed) << 45 >> 5 | sequence << 26 >> 24)
    }

    /// Whether its log still belongs to its queue.
    fn is_current(self, logs: &[CommandLog; COMMAND_LOGS]) -> bool {
        let index = (self.0 >> 59) as usize % COMMAND_LOGS;
        Self::new(index, &logs[index], 0).0 >> 40 == self.0 >> 40
    }
}

impl Progress {
    /// A complete command stays so, since its callback may come before it is marked as watched.
    /// A callback may also come after its log has passed to another queue, whose marks it must leave.
    pub fn mark(&self, logs: &[CommandLog; COMMAND_LOGS], ticket: Ticket, mark: Mark) {
        let (word, complete) = (self.word(ticket), ticket.0 | Mark::Complete as u64);
        let change =
            |old| (old != complete && ticket.is_current(logs)).then_some(ticket.0 | mark as u64);
        let _ = word.fetch_update(Release, Acquire, change);
    }

    pub(super) fn has(&self, ticket: Ticket, mark: Mark) -> bool {
        self.word(ticket).load(Acquire) == ticket.0 | mark as u64
    }

    fn word(&self, Ticket(ticket): Ticket) -> &AtomicU64 {
        &self.marks[(ticket >> 59) as usize % COMMAND_LOGS][(ticket >> 2) as usize % MARKS]
    }
}
