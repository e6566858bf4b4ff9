//! How much of a kernel's START to END belongs to the event that times it.
//!
//! Launches without events that wait behind a long kernel run back to back, which shows how long
//! one occupies the device. An event makes it read longer: somewhat in such a backlog, and more on
//! an idle device. A program's launches are a mix, so the cost is the mean of the two.

use super::error::{Error, Result};
use super::fixture::Fixture;
use super::harness::{Harness, stopwatch};
use super::measurement::Measurement;
use super::spin::MAX_ROUNDS;
use crate::model::clock::MILLISECOND;
use crate::model::{Clock, Nanos, Timestamps};
use crate::worker::driver::{NdRange, Queue, QueueOrder};
use crate::worker::samples::{Samples, StopRule};

/// Enough that the gaps next to the events at their ends hardly count.
const UNTIMED_LAUNCHES: u64 = 200;
const TIMED_LAUNCHES: usize = 9;
/// The long kernel should last this many times as long as a batch of the launches.
const MARGIN: u64 = 3;
const STOP_RULE: StopRule = StopRule { budget: 60 * MILLISECOND, tolerance: 0.02 };

pub fn measure(harness: &Harness) -> Result<Measurement> {
    let fixture = harness.fixture;
    if let Some(fault) = &fixture.timer_fault {
        return Err(Error::Unreliable(fault.clone()));
    }
    let queue = fixture.new_queue(QueueOrder::InOrder, false)?;
    let batch_ns = stopwatch(|| {
        launch_untimed(fixture, &queue)?;
        Ok::<_, Error>(queue.finish()?)
    })?;
    let spin = |rounds: usize| {
        fixture.spin.bind(rounds as u32)?;
        Ok(queue.launch_and_finish(&fixture.spin.kernel, NdRange::ONE_ITEM)?)
    };
    let rounds = harness.calibrate(batch_ns * MARGIN, MAX_ROUNDS as usize, spin)?;
    fixture.spin.bind(rounds as u32)?;
    harness.sample(STOP_RULE, Clock::Event, || sample(fixture, &queue))
}

fn launch_untimed(fixture: &Fixture, queue: &Queue) -> Result<()> {
    Ok((0..UNTIMED_LAUNCHES).try_for_each(|_| queue.launch(&fixture.empty, NdRange::ONE_ITEM))?)
}

fn sample(fixture: &Fixture, queue: &Queue) -> Result<Option<Nanos>> {
    let timed = |kernel| queue.launch_with_event(kernel, NdRange::ONE_ITEM, None);
    let long = timed(&fixture.spin.kernel)?;
    launch_untimed(fixture, queue)?;
    let last = timed(&fixture.empty)?;
    let (last, long) = (last.timestamps()?, long.timestamps()?);
    let mut on_idle_device = Samples::default();
    for _ in 0..TIMED_LAUNCHES {
        on_idle_device.add(timed(&fixture.empty)?.timestamps()?.running_ns());
    }
    Ok(on_idle_device.quantile(0.5).and_then(|idle_ns| cost(long, last, idle_ns as Nanos)))
}

/// `None` if the long kernel ended before the `last` launch was enqueued, so there was no backlog.
fn cost(long: Timestamps, last: Timestamps, idle_ns: Nanos) -> Option<Nanos> {
    let occupied = last.start.checked_sub(long.end)? / UNTIMED_LAUNCHES;
    let reading = last.running_ns()?.midpoint(idle_ns);
    // A result of 0 would count as a failure to measure.
    (last.queued < long.end).then(|| reading.saturating_sub(occupied).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_is_the_mean_reading_less_the_pace_of_a_backlog() {
        let long = Timestamps { queued: 1, submit: 1, start: 1, end: 1_000_000 };
        let start = long.end + UNTIMED_LAUNCHES * 2_000;
        let last =
            |queued, running| Timestamps { queued, submit: queued, start, end: start + running };
        assert_eq!(cost(long, last(900_000, 4_000), 5_000), Some(2_500));
        assert_eq!(cost(long, last(900_000, 1_000), 1_000), Some(1));
        assert_eq!(cost(long, last(1_100_000, 4_000), 5_000), None);
    }
}
