//! What it costs to start a kernel.

use super::job::{Figure, Job};
use super::meter::{Meter, stopwatch};
use super::rig::{self, Rig};
use super::samples::Effort;
use super::{Error, Result, expect_word, noise, timer};
use crate::model::clock::{self, MILLISECOND};
use crate::model::{Clock, Nanos, Timestamps, Unit};
use crate::opencl::session::{Argument, DeviceArray, Order, Queue, Range};

/// Long enough that the one wait at the end of a batch hardly counts.
const BATCH_TIME: Nanos = 4 * MILLISECOND;
const BATCH_LAUNCHES: (usize, usize) = (16, 1024);

pub fn jobs<'a>(meter: &'a Meter) -> Vec<Job<'a>> {
    let rig = meter.rig;
    let time = |name: &str, measure: fn(&Meter) -> Result<Figure>| {
        Job::single(name, Unit::Nanoseconds, move || measure(meter))
    };
    let rate = |name: &str, measure: fn(&Meter) -> Result<Figure>| {
        Job::single(name, Unit::PerSecond, move || measure(meter))
    };
    let mut jobs = vec![
        time("launch.empty.round_trip", |meter| {
            meter.on_host(meter.ordinary(), || round_trip(meter.rig, Range::ONE_ITEM))
        }),
        time("launch.empty.round_trip_with_event", round_trip_with_event),
        time("launch.empty.queued", |meter| phase(meter, Timestamps::queued_ns)),
        time("launch.empty.submitted", |meter| phase(meter, Timestamps::submitted_ns)),
        time("launch.empty.running", |meter| phase(meter, Timestamps::running_ns)),
        rate("launch.empty.batched", |meter| batched(meter, &meter.rig.queue)),
        time("launch.trailing_kernel.cost", trailing_kernel_cost),
    ];
    if meter.quick {
        return jobs;
    }
    jobs.extend([
        rate("launch.empty.batched_with_events", batched_with_events),
        rate("launch.empty.out_of_order", |meter| batched(meter, &out_of_order_queue(meter)?)),
        time("launch.chain.in_order", in_order_chain),
        time("launch.chain.events", event_chain),
    ]);
    jobs.extend([2, 8, 32].map(|count| {
        let name = format!("launch.arguments.{count}");
        Job::single(&name, Unit::Nanoseconds, move || with_arguments(meter, count))
    }));
    let item_counts: &[usize] = if rig.is_slow { &[1 << 10] } else { &[1 << 10, 1 << 15, 1 << 20] };
    jobs.extend(item_counts.iter().map(|&items| {
        Job::single(&format!("launch.items.{items}"), Unit::Nanoseconds, move || {
            let group_size = rig.empty.group_size(256);
            let range = Range { groups: items / group_size, group_size };
            meter.on_host(meter.ordinary(), || round_trip(rig, range))
        })
    }));
    jobs.extend([
        time("launch.build.cold", |meter| {
            // Each one leaves an entry in the driver's cache, so there are few of them.
            let effort = Effort { budget: 20 * MILLISECOND, ..meter.brief() };
            let build = || stopwatch(|| build(meter.rig, fastrand::u32(..))).map(Some);
            meter.sample_cold(effort, Clock::Host, build)
        }),
        time("launch.build.warm", |meter| meter.on_host(meter.brief(), || build(meter.rig, 1))),
    ]);
    jobs
}

pub fn round_trip(rig: &Rig, range: Range) -> Result<()> {
    rig.queue.launch(&rig.empty, range)?;
    Ok(rig.queue.finish()?)
}

fn round_trip_with_event(meter: &Meter) -> Result<Figure> {
    let Rig { queue, empty, .. } = meter.rig;
    meter.on_host(meter.ordinary(), || {
        let _event = queue.launch_with_event(empty, Range::ONE_ITEM, None)?;
        Ok(queue.finish()?)
    })
}

fn phase(meter: &Meter, interval: fn(Timestamps) -> Option<Nanos>) -> Result<Figure> {
    let Rig { queue, empty, timer_fault, .. } = meter.rig;
    if let Some(fault) = timer_fault {
        return Err(Error::Unreliable(fault.clone()));
    }
    meter.sample(meter.brief(), Clock::Event, || {
        let start = clock::now();
        let timestamps = queue.launch_with_event(empty, Range::ONE_ITEM, None)?.timestamps()?;
        let host = clock::now() - start;
        Ok(interval(timestamps).filter(|&interval| timer::fits_within(interval, host)))
    })
}

fn out_of_order_queue(meter: &Meter) -> Result<Queue> {
    if !meter.limits().has_out_of_order_queues {
        return Err(Error::Unsupported("out-of-order queues"));
    }
    meter.rig.new_queue(Order::OutOfOrder, meter.rig.has_trailer)
}

/// Calls `launch` `count` times, then waits once.
fn batch(queue: &Queue, count: usize, mut launch: impl FnMut() -> Result<()>) -> Result<()> {
    (0..count).try_for_each(|_| launch())?;
    Ok(queue.finish()?)
}

fn batch_size(meter: &Meter, mut batch: impl FnMut(usize) -> Result<()>) -> Result<usize> {
    let (fewest, most) = BATCH_LAUNCHES;
    Ok(fewest * meter.fit(BATCH_TIME, most / fewest, |times| batch(fewest * times))?)
}

fn time_batches(meter: &Meter, mut batch: impl FnMut(usize) -> Result<()>) -> Result<Figure> {
    let count = batch_size(meter, &mut batch)?;
    Ok(meter.on_host(meter.ordinary(), || batch(count))?.of(count))
}

fn batched(meter: &Meter, queue: &Queue) -> Result<Figure> {
    let launch = || Ok(queue.launch(&meter.rig.empty, Range::ONE_ITEM)?);
    time_batches(meter, |count| batch(queue, count, launch))
}

fn batched_with_events(meter: &Meter) -> Result<Figure> {
    let Rig { queue, empty, .. } = meter.rig;
    let launch = || Ok(queue.launch_with_event(empty, Range::ONE_ITEM, None).map(drop)?);
    time_batches(meter, |count| batch(queue, count, launch))
}

fn probes(rig: &Rig, queue: &Queue, count: usize) -> Result<()> {
    batch(queue, count, || Ok(queue.launch(&rig.probe.kernel, Range::ONE_ITEM)?))
}

/// Batches with and without the trailing kernel take turns, so that drift touches both alike.
fn trailing_kernel_cost(meter: &Meter) -> Result<Figure> {
    let rig = meter.rig;
    let with = rig.new_queue(Order::InOrder, true)?;
    let without = rig.new_queue(Order::InOrder, false)?;
    rig.probe.bind(1)?;
    let count = batch_size(meter, |count| probes(rig, &with, count))?;
    let figure = meter.sample(meter.ordinary(), Clock::Host, || {
        let plain = stopwatch(|| probes(rig, &without, count))?;
        Ok(Some(stopwatch(|| probes(rig, &with, count))?.saturating_sub(plain)))
    })?;
    rig.probe.check(rig, count, || probes(rig, &with, count))?;
    let note = rig.has_trailer.then(|| "the workaround is on for the other rows".to_owned());
    Ok(figure.of(count).noting(note))
}

fn chain(meter: &Meter, links: impl Fn(usize) -> Result<()>) -> Result<Figure> {
    let (rig, count) = (meter.rig, BATCH_LAUNCHES.0);
    rig.probe.bind(1)?;
    rig.probe.check(rig, count, || links(count))?;
    time_batches(meter, links)
}

fn in_order_chain(meter: &Meter) -> Result<Figure> {
    chain(meter, |count| probes(meter.rig, &meter.rig.queue, count))
}

fn event_chain(meter: &Meter) -> Result<Figure> {
    let (queue, kernel) = (out_of_order_queue(meter)?, &meter.rig.probe.kernel);
    chain(meter, |count| {
        let mut last = None;
        batch(&queue, count, || {
            last = Some(queue.launch_with_event(kernel, Range::ONE_ITEM, last.as_ref())?);
            Ok(())
        })
    })
}

fn with_arguments(meter: &Meter, count: usize) -> Result<Figure> {
    let Rig { queue, probe, launch_program, .. } = meter.rig;
    let kernel = launch_program.kernel(&format!("arguments_{count}"))?;
    let absent = DeviceArray::new("absent");
    let mut arguments = vec![Argument::Array(&probe.state)];
    arguments.extend((count > 2).then_some(Argument::Array(&absent)));
    let numbers = &noise::BLOCK[..count - arguments.len()];
    arguments.extend(numbers.iter().map(|&number| Argument::Uint(number)));

    let launch = || {
        kernel.bind(&arguments)?;
        Ok(queue.launch(&kernel, Range::ONE_ITEM)?)
    };
    let figure = time_batches(meter, |launches| batch(queue, launches, launch))?;
    let sum = numbers.iter().fold(0_u32, |sum, &number| sum.wrapping_add(number));
    expect_word(meter.rig.word(&probe.state, 0)?, sum)?;
    Ok(figure)
}

/// The launch is part of the sample because some drivers finish compiling only then.
fn build(rig: &Rig, constant: u32) -> Result<()> {
    let source =
        format!("#define CONSTANT {constant}u\n{}", include_str!("../../kernels/build.cl"));
    let kernel = rig::build(rig.session(), &source)?.kernel("store_constant")?;
    kernel.bind(&[Argument::Array(&rig.probe.state)])?;
    rig.queue.launch(&kernel, Range::ONE_ITEM)?;
    expect_word(rig.word(&rig.probe.state, 0)?, constant)
}
