//! Bandwidth and latency by working-set size, which shows the cache levels.

use std::iter::successors;

use super::field::{self, Field, Walk};
use crate::bench::job::Figure;
use crate::bench::meter::Meter;
use crate::bench::rig::{MOST_ROUNDS, STEPS_PER_ROUND};
use crate::bench::{Result, expect_word, tuning};
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::opencl::session::{Argument, Range, WORD};

const SMALLEST_BYTES: usize = 4 << 10;
/// Past this, a chain measures address translation more than memory.
const LONGEST_CHAIN_BYTES: usize = 256 << 20;
/// As in `link_lines`: no two links share a cache line, or a prefetched pair of them.
const LINE_WORDS: usize = 32;
const LAUNCH_TIME: Nanos = 2 * MILLISECOND;
/// Up to here a GPU's work-items take 64 steps, without which starting them would be the limit.
/// Beyond it they take 8, so that the groups that run at one time do not read the same words.
const LONG_WALK_BYTES: usize = 16 << 20;
const MOST_ITEMS: usize = 1 << 28;
const CPU_WIDTH: usize = 16;
const GPU_WIDTH: usize = 4;

fn doubling(smallest: usize, largest: usize) -> Vec<usize> {
    let larger = |size: &usize| Some(size * 2).filter(|&size| size <= largest);
    successors(Some(smallest), larger).collect()
}

pub fn bandwidth_sizes(meter: &Meter) -> Vec<usize> {
    let one_item = (MOST_ROUNDS * STEPS_PER_ROUND) as usize * CPU_WIDTH * WORD;
    let most = if meter.limits().is_cpu { one_item } else { usize::MAX };
    doubling(SMALLEST_BYTES, field::largest_bytes(meter).min(most))
}

pub fn bandwidth(meter: &Meter, field: &Field, bytes: usize) -> Result<Figure> {
    let is_cpu = meter.limits().is_cpu;
    let width = if is_cpu { CPU_WIDTH } else { GPU_WIDTH };
    let (verb, steps_per_round) = match is_cpu || bytes <= LONG_WALK_BYTES {
        true => ("reread", STEPS_PER_ROUND as usize),
        false => ("read", 8),
    };
    let kernel = field.program.kernel(&format!("{verb}_{width}"))?;
    let period = bytes / WORD / width;
    let lap = Walk {
        range: Range::ONE_ITEM,
        width,
        region: 0,
        period,
        stride: 1,
        rounds: 1,
        steps_per_round,
    };
    // A CPU's small caches are private, so one core goes round and round. On a GPU each lap has
    // work-items of its own: ones that looped would drift apart, and find each other's reads cached.
    let (lap, most_laps) = if is_cpu {
        let rounds = period / steps_per_round;
        (Walk { rounds, ..lap }, MOST_ROUNDS as usize / rounds)
    } else {
        let group_size = tuning::group_sizes(meter)[0];
        let range = tuning::range(&kernel, (period / steps_per_round).max(group_size), group_size);
        (Walk { range, stride: range.items(), ..lap }, MOST_ITEMS / range.items())
    };
    let walk = |laps: usize| match is_cpu {
        true => Walk { rounds: laps * lap.rounds, ..lap },
        false => Walk { range: Range { groups: laps * lap.range.groups, ..lap.range }, ..lap },
    };

    let seed = field.prepare(meter, bytes)?;
    let laps = meter.fit(LAUNCH_TIME, most_laps, |laps| {
        field.bind_reading(&kernel, walk(laps), 0)?;
        meter.rig.queue.launch(&kernel, walk(laps).range)?;
        Ok(meter.rig.queue.finish()?)
    })?;
    let figure = field.time_reading(meter, meter.brief(), (&kernel, walk(laps)), seed)?;
    Ok(figure.noting(is_cpu.then(|| "on one core".to_owned())))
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
