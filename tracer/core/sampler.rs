//! Chooses which commands of a series to time, by stratified sampling.
//!
//! Timing a command costs 15 µs or more on a GPU, as much as two small launches. So a series earns one timing
//! for each [`NS_PER_TIMING`] that it keeps the device busy, and another for twice that much wall
//! time, which all busy series share. Its commands are taken in blocks of that length. One command
//! of each block, chosen at random so as not to fall in step with a loop, stands for the block.
//! Blocks are longer for a series whose durations hardly vary, and shorter for one whose do.
//! They lengthen once its total is known well, so that a long run costs less.
//!
//! A sample misses a short kernel's rare long launches. So after an outlier, every command is
//! timed for a while.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::runtime::{SpinLock, lock};

const NS_PER_TIMING: u64 = 1_000_000;
const OUTLIER_NS_PER_TIMING: u64 = 250_000;
/// A long command is an outlier if it takes this many times its series' mean.
const OUTLIER_FACTOR: u64 = 16;
const FIRST_COMMANDS: u32 = 64;
const LONGEST_BLOCK: u64 = 1024;
/// A block has the plain length when durations stray from their mean by this much on average.
const PLAIN_SPREAD_PERCENT: u64 = 32;
const SPREAD_PERCENTS: (u64, u64) = (3, 48);
/// Blocks lengthen once there have been enough for about this standard error of the total.
const ENOUGH_ERROR_PERCENT: u64 = 2;
const FEWEST_PLAIN_BLOCKS: u64 = 16;
const MAX_LENGTHENING: u64 = 8;
/// The exponential moving averages cover about this many of the latest values.
const AVERAGE_WINDOW: u32 = 32;
/// A series is busy for about a second after its latest command.
const EPOCH_SHIFT: u32 = 30;

/// The timings that all series share: it counts the series that have had a command lately.
#[derive(Default)]
pub struct SamplingBudget {
    active_series: AtomicU64,
    /// How many more commands to time because of an outlier, in any series.
    extra_timings: AtomicU64,
    /// The epoch, and the series seen in it and in the one before.
    counts: SpinLock<(u64, u64, u64)>,
}

impl SamplingBudget {
    pub fn boost(&self, by_ns: u64) {
        self.extra_timings.fetch_max(by_ns / OUTLIER_NS_PER_TIMING, Relaxed);
    }

    fn take_extra_timing(&self) -> bool {
        self.extra_timings.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    fn join(&self, epoch: u64) {
        let (latest, current, previous) = &mut *lock(&self.counts);
        if epoch > *latest {
            (*latest, *previous, *current) = (epoch, *current, 0);
        }
        *current += 1;
        self.active_series.store(*current.max(previous), Relaxed);
    }
}

/// Most commands only count `skip` down. Threads may lose each other's updates of the atomics,
/// which moves a sample and biases nothing.
#[derive(Default)]
pub struct Sampler {
    /// The commands before the next chosen one.
    skip: AtomicU32,
    latest_at: AtomicU64,
    mean_duration_ns: AtomicU64,
    state: SpinLock<State>,
}

#[derive(Default)]
struct State {
    random: u64,
    /// The latest epoch in which it has joined the budget.
    epoch: u64,
    mean_deviation_ns: u64,
    /// Counted until the blocks begin.
    commands: u32,
    durations: u32,
    blocks: u64,
    /// The length of the block that has the next chosen command, and how many follow that one.
    block: u32,
    after_chosen: u32,
    /// When `skip` was set, not counting pauses, and to what.
    planned_at: u64,
    planned_skip: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Skip,
    /// It stands for this many commands.
    Time(u32),
    /// It is timed only because no command has been seen to finish.
    TimeUntilOneFinishes,
}

impl Choice {
    pub fn weight(self) -> Option<u32> {
        match self {
            Self::Skip => None,
            Self::Time(weight) => Some(weight),
            Self::TimeUntilOneFinishes => Some(1),
        }
    }
}

/// What a duration turned out to be.
pub struct Observation {
    pub is_first: bool,
    pub is_outlier: bool,
}

impl Sampler {
    pub fn new(seed: u64) -> Self {
        let state = SpinLock::new(State { random: seed, ..State::default() });
        Self { state, ..Self::default() }
    }

    #[inline(always)]
    pub fn choose(&self, now: u64, budget: &SamplingBudget) -> Choice {
        let (gap, skip) =
            (now.saturating_sub(self.latest_at.load(Relaxed)), self.skip.load(Relaxed));
        self.latest_at.store(now, Relaxed);
        if skip == 0
            || gap.max(self.mean_duration_ns()) >= NS_PER_TIMING
            || budget.extra_timings.load(Relaxed) > 0
        {
            return self.choose_under_lock(now, gap, budget);
        }
        self.skip.store(skip - 1, Relaxed);
        Choice::Skip
    }

    #[cold]
    fn choose_under_lock(&self, now: u64, gap: u64, budget: &SamplingBudget) -> Choice {
        let state = &mut *lock(&self.state);
        if state.commands == 0 || now >> EPOCH_SHIFT > state.epoch {
            state.epoch = now >> EPOCH_SHIFT;
            budget.join(state.epoch);
        }
        state.commands = state.commands.saturating_add(1);
        let (is_new, active) =
            (state.commands <= FIRST_COMMANDS, budget.active_series.load(Relaxed).max(1));
        // Until one has finished, they may all be long.
        if state.durations == 0 && !is_new {
            return Choice::TimeUntilOneFinishes;
        }
        let is_rare = gap >= NS_PER_TIMING * active;
        let is_long = self.mean_duration_ns() >= NS_PER_TIMING;
        if budget.take_extra_timing() || is_rare || is_long || is_new {
            state.planned_at = state.planned_at.saturating_add(gap);
            return Choice::Time(1);
        }
        if let Some(skip) = self.skip.load(Relaxed).checked_sub(1) {
            self.skip.store(skip, Relaxed);
            return Choice::Skip;
        }
        let elapsed = if state.block == 0 { gap } else { now.saturating_sub(state.planned_at) };
        let mean_gap_ns = elapsed / u64::from(state.planned_skip + 1);
        let (weight, block) = (state.block.max(1), self.block_length(state, mean_gap_ns / active));
        let before_chosen = (split_mix(&mut state.random) % u64::from(block)) as u32;
        (state.planned_at, state.planned_skip) = (now, state.after_chosen + before_chosen);
        state.blocks += 1;
        (state.block, state.after_chosen) = (block, block - 1 - before_chosen);
        self.skip.store(state.planned_skip, Relaxed);
        Choice::Time(weight)
    }

    /// `wall_ns` is each command's share of the wall time.
    fn block_length(&self, state: &State, wall_ns: u64) -> u32 {
        let spread = state.mean_deviation_ns * 100 / self.mean_duration_ns().max(1);
        let enough = (spread / ENOUGH_ERROR_PERCENT).saturating_pow(2).max(FEWEST_PLAIN_BLOCKS);
        let lengthening = (state.blocks / enough).clamp(1, MAX_LENGTHENING);
        let spread = spread.clamp(SPREAD_PERCENTS.0, SPREAD_PERCENTS.1);
        let earned_by_each = (self.mean_duration_ns() + wall_ns / 2) * spread;
        let plain = NS_PER_TIMING * PLAIN_SPREAD_PERCENT / earned_by_each.max(1);
        (plain * lengthening).clamp(1, LONGEST_BLOCK) as u32
    }

    pub fn observe(&self, duration_ns: u64) -> Observation {
        let state = &mut *lock(&self.state);
        let (is_first, mut mean) = (state.durations == 0, self.mean_duration_ns());
        let is_outlier =
            !is_first && duration_ns > mean.saturating_mul(OUTLIER_FACTOR).max(NS_PER_TIMING);
        state.durations = AVERAGE_WINDOW.min(state.durations + 1);
        update_moving_average(&mut mean, duration_ns, state.durations);
        self.mean_duration_ns.store(mean, Relaxed);
        let deviation = duration_ns.abs_diff(mean);
        update_moving_average(&mut state.mean_deviation_ns, deviation, state.durations);
        Observation { is_first, is_outlier }
    }

    #[inline(always)]
    pub fn mean_duration_ns(&self) -> u64 {
        self.mean_duration_ns.load(Relaxed)
    }
}

fn update_moving_average(mean: &mut u64, value: u64, memory: u32) {
    let memory = u64::from(memory);
    *mean = (*mean * (memory - 1) + value + memory / 2) / memory;
}

/// The next random number of SplitMix64.
pub fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs kernels in turn and back to back. Returns each timed launch's duration and weight.
    fn run(kernels: usize, launches: usize, duration: impl Fn(usize) -> u64) -> Vec<(u64, u32)> {
        let (budget, mut now) = (SamplingBudget::default(), 1 << 40);
        let samplers: Vec<_> = (0..kernels as u64).map(Sampler::new).collect();
        let launch = |number| {
            let sampler: &Sampler = &samplers[number % kernels];
            let weight = sampler.choose(now, &budget).weight();
            now += duration(number);
            weight
                .map(|weight| (duration(number), weight))
                .inspect(|&(ns, _)| _ = sampler.observe(ns))
        };
        (0..launches).filter_map(launch).collect()
    }

    #[test]
    fn long_kernels_are_always_timed() {
        assert_eq!(run(3, 900, |_| 1_500_000), [(1_500_000, 1); 900]);
    }

    #[test]
    fn a_rare_kernel_is_always_timed_however_short() {
        let (budget, sampler) = (SamplingBudget::default(), Sampler::new(1));
        sampler.observe(100);
        assert!((1..500).all(|turn| sampler.choose(turn * 5_000_000, &budget) == Choice::Time(1)));
    }

    #[test]
    fn an_outlier_adds_timings_in_proportion() {
        let (budget, sampler) = (SamplingBudget::default(), Sampler::new(1));
        sampler.observe(5_000);
        let is_outlier = |ns| {
            let sampler = Sampler::new(1);
            sampler.observe(5_000);
            sampler.observe(ns).is_outlier
        };
        assert_eq!([900_000, 2_000_000].map(is_outlier), [false, true]);
        let alone = |turns: std::ops::Range<u64>| {
            turns.filter(|turn| sampler.choose(turn * 10_000, &budget) == Choice::Time(1)).count()
        };
        alone(0..100);
        budget.boost(100_000_000);
        assert_eq!(alone(100..2000), 400);
    }

    #[test]
    fn the_cost_does_not_grow_with_the_number_of_kernels() {
        for kernels in [1, 10, 500] {
            let timed = run(kernels, 1_000_000, |_| 10_000).len();
            let earned = timed - kernels * FIRST_COMMANDS as usize;
            assert!((900..2_000).contains(&earned), "{earned} with {kernels} kernels");
        }
    }

    #[test]
    fn weights_give_the_total_even_of_a_periodic_kernel() {
        for period in [2, 16, 25, 50, 64] {
            let duration = |number| if number % period == 0 { 40_000 } else { 10_000 };
            let truth: u64 = (0..500_000).map(duration).sum();
            let timed = run(1, 500_000, duration);
            let estimate: u64 = timed.iter().map(|&(ns, weight)| ns * u64::from(weight)).sum();
            assert!(estimate.abs_diff(truth) < truth / 25, "{estimate} for {truth}");
        }
    }

    #[test]
    fn a_long_run_is_sampled_more_thinly_and_keeps_its_total() {
        let duration = |number| 40_000 + split_mix(&mut (number as u64)) % 20_000;
        let (short, long) = (run(1, 2_000, duration), run(1, 200_000, duration));
        let last_weight = |timed: &[(u64, u32)]| timed.last().unwrap().1;
        assert!(last_weight(&long) > 4 * last_weight(&short));
        let estimate: u64 = long.iter().map(|&(ns, weight)| ns * u64::from(weight)).sum();
        assert!(estimate.abs_diff(200_000 * 50_000) < 200_000 * 1_000, "{estimate}");
    }

    #[test]
    fn the_weights_add_up_to_the_launches() {
        let weights = run(1, 200_000, |_| 5_000).into_iter().map(|(_, weight)| weight);
        assert!(weights.sum::<u32>().abs_diff(200_000) < LONGEST_BLOCK as u32);
    }

    #[test]
    fn random_durations_get_more_timings_and_a_close_median_and_total() {
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let durations: Vec<_> = (0..100_000).map(|_| random.u64(5_000..95_000)).collect();
            let timed = run(1, durations.len(), |number| durations[number]);
            assert!(timed.len() > 4 * run(1, durations.len(), |_| 50_000).len());
            let each = |&(ns, weight): &(u64, u32)| std::iter::repeat_n(ns, weight as usize);
            let mut estimate: Vec<_> = timed.iter().flat_map(each).collect();
            estimate.sort_unstable();
            let mean = estimate.iter().sum::<u64>() / estimate.len() as u64;
            for figure in [mean, estimate[estimate.len() / 2]] {
                assert!(figure.abs_diff(50_000) < 1_500, "{figure} with seed {seed}");
            }
        }
    }
}
