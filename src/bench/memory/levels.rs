//! Bandwidth and latency by working-set size, which shows the cache levels.

use std::iter::successors;

use super::field::{self, Field, Walk};
use crate::bench::job::Figure;
use crate::bench::meter::Meter;
use crate::bench::rig::{MOST_ROUNDS, STEPS_PER_ROUND};
use crate::bench::{Result, expect_word, tuning};
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::opencl::session::{Argument, DeviceArray, Range, WORD};

const SMALLEST_BYTES: usize = 4 << 10;
/// Past this, a chain measures address translation more than memory.
const LONGEST_CHAIN_BYTES: usize = 256 << 20;
/// As in `link_lines`: no two links share a cache line, or a prefetched pair of them.
const LINE_WORDS: usize = 32;
const LAUNCH_TIME: Nanos = 2 * MILLISECOND;
/// About as many work-items as a GPU's compute unit holds at once.
const RESIDENT_ITEMS: usize = 1024;

fn doubling(smallest: usize, largest: usize) -> Vec<usize> {
    let larger = |size: &usize| Some(size * 2).filter(|&size| size <= largest);
    successors(Some(smallest), larger).collect()
}

/// Each core of a CPU keeps to a slice of its own, since their small caches are private. All of a
/// GPU's work-items share one, since that is how its kernels use memory.
fn slices(meter: &Meter) -> usize {
    let most = field::largest_bytes(meter) / SMALLEST_BYTES;
    if meter.limits().is_cpu { meter.limits().compute_units.min(most) } else { 1 }
}

fn width(meter: &Meter) -> usize {
    if meter.limits().is_cpu { 16 } else { 4 }
}

pub fn bandwidth_sizes(meter: &Meter) -> Vec<usize> {
    let mut largest = field::largest_bytes(meter);
    if meter.limits().is_cpu {
        let one_launch = (MOST_ROUNDS * STEPS_PER_ROUND) as usize * width(meter) * WORD;
        largest = largest.min(slices(meter) * one_launch);
    }
    doubling(slices(meter) * SMALLEST_BYTES, largest)
}

pub fn bandwidth(meter: &Meter, field: &Field, bytes: usize) -> Result<Figure> {
    let (limits, width) = (meter.limits(), width(meter));
    let kernel = field.program.kernel(&format!("reread_{width}"))?;
    let period = bytes / slices(meter) / WORD / width;
    let (range, region, stride) = if limits.is_cpu {
        (Range { groups: slices(meter), group_size: 1 }, period, 1)
    } else {
        let items = if meter.rig.is_slow { 4 } else { limits.compute_units * RESIDENT_ITEMS };
        let range = tuning::range(&kernel, items, tuning::group_sizes(meter)[0]);
        // An odd number of groups in a stride takes each group through the whole set, and not
        // round a part that its own cache could hold.
        (range, 0, (range.groups | 1) * range.group_size)
    };
    let steps_per_round = STEPS_PER_ROUND as usize;
    let one_lap = period.div_ceil(stride * steps_per_round).min(MOST_ROUNDS as usize);
    let walk = |laps| Walk {
        range,
        width,
        region,
        period,
        stride,
        rounds: laps * one_lap,
        steps_per_round,
    };

    let seed = field.prepare(meter, bytes)?;
    let sums = DeviceArray::fixed(meter.rig.session(), "sums", range.items())?;
    let laps = meter.fit(LAUNCH_TIME, MOST_ROUNDS as usize / one_lap, |laps| {
        walk(laps).bind(&kernel, Argument::Array(&field.data), Argument::Array(&sums))?;
        meter.rig.queue.launch(&kernel, range)?;
        Ok(meter.rig.queue.finish()?)
    })?;
    field.time_reading(meter, meter.brief(), (&kernel, walk(laps)), seed)
}

pub fn latency_sizes(meter: &Meter) -> Vec<usize> {
    doubling(SMALLEST_BYTES, field::largest_bytes(meter).min(LONGEST_CHAIN_BYTES))
}

pub fn latency(meter: &Meter, field: &Field, bytes: usize) -> Result<Figure> {
    let (queue, position) = (&meter.rig.queue, &meter.rig.probe.state);
    let lines = bytes / WORD / LINE_WORDS;
    // These give one cycle through all lines (Hull and Dobell, 1962) that no prefetcher follows.
    let (mask, multiplier, increment) = (lines as u32 - 1, 0x2c1b_3c6d, fastrand::u32(..) | 1);
    let [mask_argument, multiplier_argument, increment_argument] =
        [mask, multiplier, increment].map(Argument::Uint);
    let data = Argument::Array(&field.data);
    field.spoil();
    let link = field.program.kernel("link_lines")?;
    link.bind(&[data, mask_argument, multiplier_argument, increment_argument])?;
    queue.launch(&link, tuning::range(&link, bytes / WORD / 4, 256))?;
    queue.write(position, 0, &[0])?;

    let chase = field.program.kernel("chase")?;
    let steps = |rounds: usize| rounds * STEPS_PER_ROUND as usize + 1;
    let mut all_steps = 0;
    let mut launch = |rounds: usize| -> Result<_> {
        chase.bind(&[data, Argument::Array(position), Argument::Uint(rounds as u32)])?;
        all_steps += steps(rounds);
        Ok(queue.launch_with_event(&chase, Range::ONE_ITEM, None)?)
    };
    let rounds =
        meter.fit(LAUNCH_TIME, MOST_ROUNDS as usize, |rounds| Ok(launch(rounds)?.wait()?))?;
    let figure = meter.on_device(meter.brief(), || launch(rounds))?;

    let next = |line: u32, _| line.wrapping_mul(multiplier).wrapping_add(increment) & mask;
    let line = (0..all_steps % lines).fold(0, next);
    expect_word(meter.rig.word(position, 0)?, line * LINE_WORDS as u32)?;
    Ok(figure.of(steps(rounds)))
}
