//! Times launches in turn, so that drift affects them alike.

use crate::model::{Clock, Nanos, clock};
use crate::protocol::Durations;
use crate::worker::driver::{self, Kernel, LaunchSizes, Queue};
use crate::worker::samples::{Samples, StopRule, fits_within};

/// With fewer, a median has no interval.
const WANTED_ROUNDS: usize = 8;

pub struct LaunchTime {
    /// START to END, if the timestamps are possible.
    event_ns: Option<Nanos>,
    host_ns: Nanos,
}

impl LaunchTime {
    /// By the device's clock where that works.
    pub fn best_ns(&self) -> Nanos {
        self.event_ns.unwrap_or(self.host_ns)
    }
}

/// Times one launch on an idle device.
pub fn launch(queue: &Queue, kernel: &Kernel, sizes: LaunchSizes) -> driver::Result<LaunchTime> {
    queue.finish()?;
    let start = clock::now();
    let command = queue.launch_with_event(kernel, sizes, None)?;
    queue.finish()?;
    let host_ns = clock::now() - start;
    let event_ns = command.timestamps()?.running_ns().filter(|&ns| fits_within(ns, host_ns));
    Ok(LaunchTime { event_ns, host_ns })
}

/// One launch's samples on each clock.
#[derive(Default)]
struct OnBothClocks {
    event: Samples,
    host: Samples,
}

/// Repeats `round`, which times each launch once, until every median is stable or `budget` is spent.
pub fn in_rounds(
    budget: Nanos,
    mut round: impl FnMut() -> anyhow::Result<Vec<LaunchTime>>,
) -> anyhow::Result<Vec<Durations>> {
    // The first round may compile. A GPU then needs a while to raise its clocks.
    let mut launches: Vec<_> = round()?.iter().map(|_| OnBothClocks::default()).collect();
    let (warm_at, mut times) = (clock::now() + budget / 8, round()?);
    while clock::now() < warm_at {
        times = round()?;
    }
    let (start, stop_rule, mut rounds) = (clock::now(), StopRule { budget, tolerance: 0.005 }, 0);
    loop {
        rounds += 1;
        for (samples, time) in launches.iter_mut().zip(times) {
            samples.event.extend(time.event_ns);
            samples.host.extend([time.host_ns]);
        }
        // All launches are on the host's clock unless most events of each are valid.
        let has_events =
            launches.iter().all(|samples| samples.event.durations().len() * 2 > rounds);
        let clock = if has_events { Clock::Event } else { Clock::Host };
        let chosen = launches.iter().map(|both| if has_events { &both.event } else { &both.host });
        let elapsed = clock::now() - start;
        let has_interval = rounds >= WANTED_ROUNDS || elapsed > 4 * budget;
        if has_interval && chosen.clone().all(|samples| samples.are_enough(stop_rule, elapsed)) {
            let durations = |(samples, both): (&Samples, &OnBothClocks)| Durations {
                sorted: samples.durations().into(),
                median_ns: samples.median(),
                clock,
                round_trip_ns: both.host.median(),
            };
            return Ok(chosen.zip(&launches).map(durations).collect());
        }
        times = round()?;
    }
}
