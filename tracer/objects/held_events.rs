//! Counts the events that the program holds, and reports the stack that keeps more and more.
//!
//! A stack for each event would cost too much. Timed commands have one anyway, and the stack with
//! the most of their events still live is taken to be the keeper.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::report_launches;
use crate::core::Tracer;
use crate::core::sampler::split_mix;
use crate::core::series::Series;
use crate::runtime::{SpinLock, guard, lock, try_lock};
use crate::wire::EventsPeaked;

const FIRST_REPORT: u64 = 16;
/// A high is reported once it is this many events, and this fraction, above the last one.
const MIN_RISE: u64 = 4;
const RISE_DIVISOR: u64 = 64;
const MAX_STACKS: usize = 64;
/// Of the events of no series, about one in this many has its stack taken near a high.
const OTHERS_PER_STACK: u64 = 16;

#[derive(Default)]
pub struct EventLedger {
    reported_high: AtomicU64,
    /// The live events whose stack is known, by stack.
    by_stack: SpinLock<Vec<(u32, u64)>>,
}

/// The events of markers, barriers and other uncounted commands, and user events.
#[derive(Default)]
pub struct OtherEvents {
    live: AtomicU64,
    created: AtomicU64,
    ledger: EventLedger,
}

/// Counts an event until it is dropped.
pub struct HeldEvent {
    live: &'static AtomicU64,
    ledger: &'static EventLedger,
    stack: u32,
}

impl HeldEvent {
    /// `stack` is 0 unless the command is timed.
    #[inline(always)]
    pub fn of_series(tracer: &Tracer, series: &'static Series, stack: u32) -> Self {
        Self::new(tracer, Some(series.id), &series.counts.live_events, &series.events, stack)
    }

    pub fn other(tracer: &'static Tracer) -> Self {
        let OtherEvents { live, created, ledger } = &tracer.other_events;
        let high = ledger.reported_high.load(Relaxed).max(FIRST_REPORT);
        let is_sampled = live.load(Relaxed) >= high
            && split_mix(&mut created.fetch_add(1, Relaxed)).is_multiple_of(OTHERS_PER_STACK);
        Self::new(tracer, None, live, ledger, if is_sampled { tracer.stack() } else { 0 })
    }

    #[inline(always)]
    fn new(
        tracer: &Tracer,
        series: Option<u32>,
        live: &'static AtomicU64,
        ledger: &'static EventLedger,
        stack: u32,
    ) -> Self {
        let count = live.fetch_add(1, Relaxed).wrapping_add(1);
        let mut held = Self { live, ledger, stack: 0 };
        if stack != 0 {
            held.book_to(stack);
        }
        if count >= FIRST_REPORT {
            let high = ledger.reported_high.load(Relaxed);
            if count >= high.saturating_add(MIN_RISE.max(high / RISE_DIVISOR)) {
                held.note_high(tracer, series, count);
            }
        }
        held
    }

    #[cold]
    fn book_to(&mut self, stack: u32) {
        let mut by_stack = lock(&self.ledger.by_stack);
        match by_stack.iter().position(|&(other, _)| other == stack) {
            Some(at) => by_stack[at].1 += 1,
            None if stack != 0 && by_stack.len() < MAX_STACKS => by_stack.push((stack, 1)),
            None => return,
        }
        self.stack = stack;
    }

    /// It does not panic, for the sake of shortcuts.
    #[cold]
    #[inline(never)]
    fn note_high(&mut self, tracer: &Tracer, series: Option<u32>, live: u64) {
        if !guard::completes(|| self.report_high(tracer, series, live)) {
            tracer.channel.count_loss();
        }
    }

    fn report_high(&mut self, tracer: &Tracer, series: Option<u32>, live: u64) {
        self.ledger.reported_high.store(live, Relaxed);
        if self.stack == 0 {
            self.book_to(tracer.stack());
        }
        // A single one may be this event, which its caller is about to release.
        let mut keepers = lock(&self.ledger.by_stack).clone();
        keepers.retain(|&(_, count)| count > 1);
        let stack = keepers.iter().max_by_key(|&&(_, count)| count).map_or(0, |&(stack, _)| stack);
        let other_stacks =
            keepers.iter().map(|&(other, _)| other).filter(|&other| other != stack).collect();
        report_launches(tracer);
        tracer.channel.send(EventsPeaked { series, stack, other_stacks, live });
    }

    #[cold]
    fn unbook(&self) {
        let Some(mut by_stack) = try_lock(&self.ledger.by_stack) else { return };
        by_stack.retain_mut(|(stack, count)| {
            *count -= u64::from(*stack == self.stack);
            *count > 0
        });
    }
}

impl Drop for HeldEvent {
    fn drop(&mut self) {
        self.live.fetch_sub(1, Relaxed);
        if self.stack != 0 {
            self.unbook();
        }
    }
}
