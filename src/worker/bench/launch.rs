//! What it costs to start a kernel.

use super::error::{Error, Result, expect_word};
use super::fixture::{self, Fixture};
use super::harness::{Harness, stopwatch};
use super::job::Job;
use super::measurement::Measurement;
use super::{event_cost, random_data};
use crate::model::clock::{self, MILLISECOND};
use crate::model::{Clock, EVENT_COST, Nanos, Timestamps, Unit};
use crate::worker::driver::{Argument, DeviceArray, NdRange, Queue, QueueOrder};
use crate::worker::samples::{StopRule, fits_within};
use crate::worker::trivial_kernel;

/// Long enough that the one wait at the end of a batch hardly counts.
const BATCH_TIME: Nanos = 4 * MILLISECOND;
const BATCH_LAUNCHES: (usize, usize) = (16, 1024);

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    let fixture = harness.fixture;
    let time = |name: &str, measure: fn(&Harness) -> Result<Measurement>| {
        Job::single(name, Unit::Nanoseconds, move || measure(harness))
    };
    let rate = |name: &str, measure: fn(&Harness) -> Result<Measurement>| {
        Job::single(name, Unit::PerSecond, move || measure(harness))
    };
    let mut jobs = vec![
        time("launch.empty.round_trip", |harness| {
            harness.time_on_host(harness.single_rule(), || {
                round_trip(harness.fixture, NdRange::ONE_ITEM)
            })
        }),
        time("launch.empty.round_trip_with_event", round_trip_with_event),
        time("launch.empty.queued", |harness| phase(harness, Timestamps::queued_ns)),
        time("launch.empty.submitted", |harness| phase(harness, Timestamps::submitted_ns)),
        time("launch.empty.running", |harness| phase(harness, Timestamps::running_ns)),
        rate("launch.empty.batched", |harness| batched(harness, &harness.fixture.queue)),
        time("launch.trailing_kernel.cost", trailing_kernel_cost),
    ];
    if !harness.limits().is_cpu {
        jobs.push(time(EVENT_COST, event_cost::measure));
    }
    if harness.quick {
        return jobs;
    }
    jobs.extend([
        rate("launch.empty.batched_with_events", batched_with_events),
        rate("launch.empty.out_of_order", |harness| {
            batched(harness, &out_of_order_queue(harness)?)
        }),
        time("launch.chain.in_order", in_order_chain),
        time("launch.chain.events", event_chain),
    ]);
    jobs.extend([2, 8, 32].map(|count| {
        let name = format!("launch.arguments.{count}");
        Job::single(&name, Unit::Nanoseconds, move || with_arguments(harness, count))
    }));
    let item_counts: &[usize] =
        if fixture.is_simulator { &[1 << 10] } else { &[1 << 10, 1 << 15, 1 << 20] };
    jobs.extend(item_counts.iter().map(|&items| {
        Job::single(&format!("launch.items.{items}"), Unit::Nanoseconds, move || {
            let group_size = fixture.empty.group_size(256);
            let range = NdRange { groups: items / group_size, group_size };
            harness.time_on_host(harness.single_rule(), || round_trip(fixture, range))
        })
    }));
    jobs.extend([
        time("launch.build.cold", |harness| {
            // Each one leaves an entry in the driver's cache, so there are few of them.
            let stop_rule = StopRule { budget: 20 * MILLISECOND, ..harness.sweep_rule() };
            let build = || stopwatch(|| build(harness.fixture, fastrand::u32(..))).map(Some);
            harness.sample_cold(stop_rule, Clock::Host, build)
        }),
        time("launch.build.warm", |harness| {
            harness.time_on_host(harness.sweep_rule(), || build(harness.fixture, 1))
        }),
    ]);
    jobs
}

pub fn round_trip(fixture: &Fixture, range: NdRange) -> Result<()> {
    Ok(fixture.queue.launch_and_finish(&fixture.empty, range)?)
}

fn round_trip_with_event(harness: &Harness) -> Result<Measurement> {
    let Fixture { queue, empty, .. } = harness.fixture;
    harness.time_on_host(harness.single_rule(), || {
        let _event = queue.launch_with_event(empty, NdRange::ONE_ITEM, None)?;
        Ok(queue.finish()?)
    })
}

fn phase(harness: &Harness, interval: fn(Timestamps) -> Option<Nanos>) -> Result<Measurement> {
    let Fixture { queue, empty, timer_fault, .. } = harness.fixture;
    if let Some(fault) = timer_fault {
        return Err(Error::Unreliable(fault.clone()));
    }
    harness.sample(harness.sweep_rule(), Clock::Event, || {
        let start = clock::now();
        let timestamps = queue.launch_with_event(empty, NdRange::ONE_ITEM, None)?.timestamps()?;
        let host = clock::now() - start;
        Ok(interval(timestamps).filter(|&interval| fits_within(interval, host)))
    })
}

fn out_of_order_queue(harness: &Harness) -> Result<Queue> {
    if !harness.limits().has_out_of_order_queues {
        return Err(Error::Unsupported("out-of-order queues"));
    }
    harness.fixture.new_queue(QueueOrder::OutOfOrder, harness.fixture.has_trailing_kernel)
}

/// Calls `launch` `count` times, then waits once.
fn batch(queue: &Queue, count: usize, mut launch: impl FnMut() -> Result<()>) -> Result<()> {
    (0..count).try_for_each(|_| launch())?;
    Ok(queue.finish()?)
}

fn batch_size(harness: &Harness, mut batch: impl FnMut(usize) -> Result<()>) -> Result<usize> {
    let (fewest, most) = BATCH_LAUNCHES;
    Ok(fewest * harness.calibrate(BATCH_TIME, most / fewest, |times| batch(fewest * times))?)
}

fn time_batches(
    harness: &Harness,
    mut batch: impl FnMut(usize) -> Result<()>,
) -> Result<Measurement> {
    let count = batch_size(harness, &mut batch)?;
    Ok(harness.time_on_host(harness.single_rule(), || batch(count))?.with_amount(count))
}

fn batched(harness: &Harness, queue: &Queue) -> Result<Measurement> {
    let launch = || Ok(queue.launch(&harness.fixture.empty, NdRange::ONE_ITEM)?);
    time_batches(harness, |count| batch(queue, count, launch))
}

fn batched_with_events(harness: &Harness) -> Result<Measurement> {
    let Fixture { queue, empty, .. } = harness.fixture;
    let launch = || Ok(queue.launch_with_event(empty, NdRange::ONE_ITEM, None).map(drop)?);
    time_batches(harness, |count| batch(queue, count, launch))
}

fn spin_batch(fixture: &Fixture, queue: &Queue, count: usize) -> Result<()> {
    batch(queue, count, || Ok(queue.launch(&fixture.spin.kernel, NdRange::ONE_ITEM)?))
}

/// Batches with and without the trailing kernel alternate, so that drift affects both equally.
fn trailing_kernel_cost(harness: &Harness) -> Result<Measurement> {
    let fixture = harness.fixture;
    let with = fixture.new_queue(QueueOrder::InOrder, true)?;
    let without = fixture.new_queue(QueueOrder::InOrder, false)?;
    fixture.spin.bind(1)?;
    let count = batch_size(harness, |count| spin_batch(fixture, &with, count))?;
    let measurement = harness.sample(harness.single_rule(), Clock::Host, || {
        let plain = stopwatch(|| spin_batch(fixture, &without, count))?;
        Ok(Some(stopwatch(|| spin_batch(fixture, &with, count))?.saturating_sub(plain)))
    })?;
    fixture.spin.check(&fixture.queue, count, || spin_batch(fixture, &with, count))?;
    let note =
        fixture.has_trailing_kernel.then(|| "the workaround is on for the other rows".to_owned());
    Ok(measurement.with_amount(count).with_note(note))
}

fn chain(harness: &Harness, links: impl Fn(usize) -> Result<()>) -> Result<Measurement> {
    let (fixture, count) = (harness.fixture, BATCH_LAUNCHES.0);
    fixture.spin.bind(1)?;
    fixture.spin.check(&fixture.queue, count, || links(count))?;
    time_batches(harness, links)
}

fn in_order_chain(harness: &Harness) -> Result<Measurement> {
    chain(harness, |count| spin_batch(harness.fixture, &harness.fixture.queue, count))
}

fn event_chain(harness: &Harness) -> Result<Measurement> {
    let (queue, kernel) = (out_of_order_queue(harness)?, &harness.fixture.spin.kernel);
    chain(harness, |count| {
        let mut last = None;
        batch(&queue, count, || {
            last = Some(queue.launch_with_event(kernel, NdRange::ONE_ITEM, last.as_ref())?);
            Ok(())
        })
    })
}

fn with_arguments(harness: &Harness, count: usize) -> Result<Measurement> {
    let Fixture { queue, spin, launch_program, .. } = harness.fixture;
    let kernel = launch_program.kernel(&format!("arguments_{count}"))?;
    let absent = DeviceArray::new("absent");
    let mut arguments = vec![Argument::Array(&spin.state)];
    arguments.extend((count > 2).then_some(Argument::Array(&absent)));
    let numbers = &random_data::BLOCK[..count - arguments.len()];
    arguments.extend(numbers.iter().map(|&number| Argument::Uint(number)));

    let launch = || {
        kernel.bind(&arguments)?;
        Ok(queue.launch(&kernel, NdRange::ONE_ITEM)?)
    };
    let measurement = time_batches(harness, |launches| batch(queue, launches, launch))?;
    let sum = numbers.iter().fold(0_u32, |sum, &number| sum.wrapping_add(number));
    expect_word(harness.fixture.queue.word(&spin.state, 0)?, sum)?;
    Ok(measurement)
}

/// The launch is part of the sample because some drivers finish compiling only then.
fn build(fixture: &Fixture, constant: u32) -> Result<()> {
    let source = trivial_kernel::source(constant);
    let kernel = fixture::build(fixture.context(), &source, "")?.kernel("store_constant")?;
    kernel.bind(&[Argument::Array(&fixture.spin.state)])?;
    fixture.queue.launch(&kernel, NdRange::ONE_ITEM)?;
    expect_word(fixture.queue.word(&fixture.spin.state, 0)?, constant)
}
