//! Estimates a process's one-time costs: its setup, kernel warm-up, and copies at buffer creation.

use rustc_hash::FxHashMap;

use super::builds::BuildClock;
use crate::model::clock::MILLISECOND;
use crate::model::{Nanos, Overheads, ProgramEvent};
use crate::wire::{self, Record};

/// No compiler is quicker than this. A shorter delay is a launch's ordinary overhead.
const MIN_WARM_UP: Nanos = MILLISECOND;
/// A later build may reuse a kernel's name. Only a long delay shows that it was compiled again.
const MIN_REPEATED_WARM_UP: Nanos = 10 * MILLISECOND;

#[derive(Default)]
pub struct OverheadEstimator {
    pub started_ns: Nanos,
    pub build_clock: BuildClock,
    overheads: Overheads,
    /// The values last reported.
    reported: Overheads,
    /// The time in waits, builds and copies so far.
    in_calls_ns: Nanos,
    in_calls_at_first_command_ns: Option<Nanos>,
    in_calls_at_first_launch_ns: Option<Nanos>,
    /// How often each kernel series has been warmed up: at most once for each build.
    warm_ups: FxHashMap<u32, u64>,
    builds: u64,
    /// The latest END timestamp.
    latest_end: u64,
    first_launch: Option<Nanos>,
    first_command: Option<Nanos>,
}

impl OverheadEstimator {
    pub fn observe(&mut self, record: &Record, out: &mut Vec<ProgramEvent>) {
        self.build_clock.observe(record, out);
        match record {
            Record::Built(_) => self.builds += 1,
            Record::TransferSeries(_) => {
                self.in_calls_at_first_command_ns.get_or_insert(self.in_calls_ns);
            }
            Record::KernelSeries(wire::KernelSeries { series, .. }) => {
                self.in_calls_at_first_launch_ns.get_or_insert(self.in_calls_ns);
                if (*series as usize) < wire::MAX_SERIES {
                    self.warm_ups.insert(*series, 0);
                }
            }
            Record::Blocked(blocked) => add_interval(&mut self.in_calls_ns, blocked.during),
            Record::CopiedAtCreation(copy) => {
                self.first_command.get_or_insert(copy.during[0]);
                add_interval(&mut self.in_calls_ns, copy.during);
                add_interval(&mut self.overheads.creation_copies_ns, copy.during);
            }
            Record::Timed(timed) => self.observe_timed(timed, out),
            _ => {}
        }
    }

    /// The overheads, if they have changed since the last call.
    pub fn take_update(&mut self) -> Option<ProgramEvent> {
        let launch = self.first_launch.zip(self.in_calls_at_first_launch_ns);
        let command = self.first_command.zip(self.in_calls_at_first_command_ns);
        if let Some((at, in_calls)) = launch.or(command) {
            self.overheads.lead_in_ns = at.saturating_sub(self.started_ns).saturating_sub(in_calls);
        }
        let has_changed = std::mem::replace(&mut self.reported, self.overheads) != self.overheads;
        has_changed.then_some(ProgramEvent::Overheads(self.overheads))
    }

    /// A driver may compile a kernel in the call that first enqueues it, or just before it starts.
    fn observe_timed(&mut self, timed: &wire::Timed, out: &mut Vec<ProgramEvent>) {
        let wire::Timed { timestamps: [queued, submit, start, end], enqueued, seen, .. } = *timed;
        self.first_command.get_or_insert(enqueued[0]);
        let latest_end = std::mem::replace(&mut self.latest_end, end);
        let Some(warm_ups) = self.warm_ups.get_mut(&timed.series) else { return };
        self.first_launch = Some(self.first_launch.map_or(enqueued[0], |at| at.min(enqueued[0])));

        // After untimed commands, a late start may be their work and not a compilation.
        let follows_timed = submit != 0 && timed.untimed_before.is_none();
        let start_delay =
            if follows_timed { start.saturating_sub(submit.max(latest_end)) } else { 0 };
        let during = match start_delay > enqueued[1].saturating_sub(enqueued[0]) {
            true => {
                let started = enqueued[0].saturating_add(start.saturating_sub(queued)).min(seen);
                [started.saturating_sub(start_delay).max(enqueued[0]), started]
            }
            false => enqueued,
        };
        let delay = during[1].saturating_sub(during[0]);
        let is_first = *warm_ups == 0;
        let is_warm_up = match is_first {
            true => delay >= MIN_WARM_UP,
            false => delay >= MIN_REPEATED_WARM_UP && *warm_ups < self.builds,
        };
        *warm_ups += u64::from(is_first || is_warm_up);
        if is_warm_up {
            let added = self.build_clock.add(None, timed.stack, during, out);
            self.overheads.warm_up_ns = self.overheads.warm_up_ns.saturating_add(added);
        }
    }
}

fn add_interval(total: &mut Nanos, [start, end]: [Nanos; 2]) {
    *total = total.saturating_add(end.saturating_sub(start));
}
