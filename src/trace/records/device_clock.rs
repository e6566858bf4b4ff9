//! Puts a device's timestamps on the host's clock, and detects an unreliable device clock.
//!
//! A driver records QUEUED during the enqueue call, so each command gives a lower and an upper
//! bound on the offset between the clocks. The offset moves only as far as the bounds require,
//! which follows drift without making neighbouring commands overlap.

use crate::model::clock::{MICROSECOND, MILLISECOND};
use crate::model::{Nanos, Timestamps};

/// Shorter intervals say little of a clock's rate, given its resolution.
const MIN_INTERVAL: Nanos = 200 * MICROSECOND;
/// An interval is wrong when it is off by this factor.
const TOLERANCE: u64 = 2;
/// One wrong interval may be a wall clock that was set, or a suspended machine.
const MIN_BAD_INTERVALS: u64 = 3;

/// One command's times on the host's clock.
#[derive(Clone, Copy)]
pub struct HostTimestamps {
    /// The start and end of the call that enqueued it.
    pub enqueued: [Nanos; 2],
    /// When it was found finished.
    pub seen: Nanos,
}

#[derive(Default)]
pub struct DeviceClock {
    /// The host's time less the device's.
    offset: Option<i128>,
    /// The command that the next interval is measured from, and its QUEUED timestamp.
    anchor: Option<(HostTimestamps, u64)>,
    good_intervals: u64,
    bad_intervals: u64,
    is_unreliable: bool,
}

impl DeviceClock {
    pub fn is_unreliable(&self) -> bool {
        self.is_unreliable
    }

    /// The timestamps, without those that the host's own observations rule out.
    pub fn check(&mut self, mut timestamps: Timestamps, host_times: HostTimestamps) -> Timestamps {
        self.check_rate(timestamps, host_times);
        self.is_unreliable |= timestamps.are_placeholders()
            || self.bad_intervals >= MIN_BAD_INTERVALS.max(2 * self.good_intervals);
        if self.is_unreliable {
            return Timestamps::default();
        }
        let lifetime = host_times.seen.saturating_sub(host_times.enqueued[0]);
        let is_too_long = |interval: Option<Nanos>| {
            interval
                .is_some_and(|interval| interval / TOLERANCE > lifetime.saturating_add(MILLISECOND))
        };
        if is_too_long(timestamps.running_ns()) {
            timestamps.end = 0;
        }
        if is_too_long(timestamps.submitted_ns()) {
            timestamps.submit = 0;
        }
        if is_too_long(timestamps.queued_ns()) {
            timestamps.queued = 0;
        }
        timestamps
    }

    /// Compares the clocks' rates. Every driver records QUEUED between the start of the enqueue
    /// call and the time at which the command is seen finished.
    fn check_rate(&mut self, timestamps: Timestamps, now: HostTimestamps) {
        if timestamps.queued == 0 {
            return;
        }
        let (then, queued_then) = *self.anchor.get_or_insert((now, timestamps.queued));
        let shortest = now.enqueued[0].saturating_sub(then.seen);
        let longest = now.seen.saturating_sub(then.enqueued[0]);
        // Loose bounds would let a wrong clock pass.
        if shortest < MIN_INTERVAL.max(longest / (4 * TOLERANCE)) {
            if then.seen.saturating_sub(then.enqueued[0]) / 2
                > now.seen.saturating_sub(now.enqueued[0])
            {
                self.anchor = Some((now, timestamps.queued));
            }
            return;
        }
        let on_device = timestamps.queued.saturating_sub(queued_then);
        if (shortest / TOLERANCE..=longest.saturating_mul(TOLERANCE)).contains(&on_device) {
            self.good_intervals += 1;
        } else {
            self.bad_intervals += 1;
        }
        self.anchor = Some((now, timestamps.queued));
    }

    /// A command's START and END on the host's clock, if it has them.
    pub fn host_interval(
        &mut self,
        timestamps: Timestamps,
        host_times: HostTimestamps,
    ) -> Option<[Nanos; 2]> {
        let duration = timestamps.running_ns()?;
        let against = |host: Nanos, device: u64| i128::from(host) - i128::from(device);
        let [called, returned] = host_times.enqueued;
        let mut lowest = against(called, timestamps.start);
        let mut highest = against(host_times.seen, timestamps.end);
        if (1..=timestamps.start).contains(&timestamps.queued) {
            lowest = against(called, timestamps.queued);
            highest = highest.min(against(returned, timestamps.queued));
        }
        let offset = self.offset.unwrap_or(lowest).min(highest).max(lowest);
        self.offset = Some(offset);
        let start = Nanos::try_from(i128::from(timestamps.start) + offset).ok()?;
        Some([start, start.checked_add(duration)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commands of 50 µs, a millisecond apart. Each is checked and placed, with its true start.
    fn run(device_time: impl Fn(Nanos) -> u64) -> (DeviceClock, Vec<(Nanos, Option<Nanos>)>) {
        let (mut clock, mut random) = (DeviceClock::default(), fastrand::Rng::with_seed(11));
        let command = |turn| {
            let queued = turn * MILLISECOND;
            let [submit, start, end] = [1_000, 9_000, 59_000].map(|after| queued + after);
            let enqueued = [queued - random.u64(..2_000), queued + random.u64(..2_000)];
            let host_times = HostTimestamps { enqueued, seen: end + random.u64(..9_000) };
            let [queued, submit, told_start, end] = [queued, submit, start, end].map(&device_time);
            let timestamps =
                clock.check(Timestamps { queued, submit, start: told_start, end }, host_times);
            (start, clock.host_interval(timestamps, host_times).map(|[start, _]| start))
        };
        let starts = (1..500).map(command).collect();
        (clock, starts)
    }

    #[test]
    fn an_offset_drift_and_a_step_are_followed() {
        let step = |at| if at > 250_500_000 { 1 << 40 } else { 0 };
        let (clock, starts) = run(|at| (1 << 60) + at + at / 10_000 - step(at));
        assert!(!clock.is_unreliable());
        assert!(starts.iter().all(|(truth, placed)| placed.unwrap().abs_diff(*truth) < 2_100));
    }

    #[test]
    fn a_clock_at_the_wrong_rate_is_given_up_on() {
        for (clock, starts) in [run(|at| at / 42), run(|at| at * 42)] {
            assert!(clock.is_unreliable());
            assert!(starts[4..].iter().all(|(_, placed)| placed.is_none()));
        }
    }

    #[test]
    fn a_duration_longer_than_the_host_saw_is_rejected_alone() {
        let timestamps = Timestamps { queued: 10, submit: 20, start: 30, end: 1 << 50 };
        let checked =
            DeviceClock::default().check(timestamps, HostTimestamps { enqueued: [5, 9], seen: 99 });
        assert_eq!((checked.running_ns(), checked.submitted_ns()), (None, Some(10)));
    }
}
