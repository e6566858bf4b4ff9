//! The parts that the event loops of `bench`, `run` and `serve` share.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crate::model::{Event, EventSink};

/// Senders block once this many batches are queued.
const CAPACITY: usize = 8;

/// The receiving end of a bounded channel of event batches.
///
/// Drop it before anything that waits for a sender's thread, which may be blocked on a full queue.
pub struct EventQueue(Receiver<Vec<Event>>);

impl EventQueue {
    pub fn new() -> (Self, EventSink) {
        let (sender, receiver) = mpsc::sync_channel(CAPACITY);
        // Sending fails only after the loop has ended.
        (Self(receiver), EventSink::new(move |batch| _ = sender.send(batch)))
    }

    pub fn receive(&self, timeout: Duration) -> Option<Vec<Event>> {
        self.0.recv_timeout(timeout).ok()
    }
}

/// Times a loop's periodic work.
pub struct Ticker {
    interval: Duration,
    due: Instant,
}

impl Ticker {
    pub fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() + interval }
    }

    /// How long the loop may wait for events.
    pub fn remaining(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_zero()
    }

    /// Call it after the work, so that slow work still leaves a whole interval for events.
    pub fn restart(&mut self) {
        *self = Self::new(self.interval);
    }
}
