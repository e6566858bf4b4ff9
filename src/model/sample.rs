//! From a sample of commands' durations to their total time and its 95% interval.

use super::Nanos;
use crate::wire::FIRST_TIMINGS;

/// Standard errors in half a 95% interval.
const Z_95: f64 = 1.96;
/// How many untimed commands each of the first timed ones stands for. They speak for the rest only
/// until there is a real sample, since a program that warms up is not like itself later.
const FIRST_WEIGHT: f64 = 1.0 / 16.0;

/// The timed commands of one series.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    timed: u64,
    timed_ns: Nanos,
    /// At `[a][b]`, the sum of `untimed^a * duration^b`, where `untimed` is how many other commands
    /// a timed one stands for. Those that stand for none are left out.
    moments: [[f64; 4]; 4],
}

impl Sample {
    /// Adds a command that stands for `weight`, itself among them.
    pub fn record(&mut self, duration_ns: Nanos, weight: u64) {
        let untimed = match (weight, self.timed) {
            (2.., _) => (weight - 1) as f64,
            // The very first may have compiled.
            (_, 1..FIRST_TIMINGS) => FIRST_WEIGHT,
            _ => 0.0,
        };
        self.timed += 1;
        self.timed_ns = self.timed_ns.saturating_add(duration_ns);
        for (sums, a) in self.moments.iter_mut().zip(0..).filter(|_| untimed > 0.0) {
            for (sum, b) in sums.iter_mut().zip(0..) {
                *sum += untimed.powi(a) * (duration_ns as f64).powi(b);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.timed = self.timed.saturating_add(other.timed);
        self.timed_ns = self.timed_ns.saturating_add(other.timed_ns);
        let sums = self.moments.as_flattened_mut().iter_mut();
        sums.zip(other.moments.as_flattened()).for_each(|(sum, more)| *sum += more);
    }

    /// The time of `count` commands: the timed ones' own, and the weighted mean for each other one.
    /// Its error is what the sample itself shows. `None` if none was timed.
    pub fn total(&self, count: u64) -> Option<(Nanos, f64)> {
        let untimed = count.saturating_sub(self.timed) as f64;
        let [weight, weighted_ns, ..] = self.moments[1];
        let mean_ns = match weight > 0.0 {
            true => weighted_ns / weight,
            false => self.timed_ns.checked_div(self.timed)? as f64,
        };
        let total_ns = self.timed_ns.saturating_add((untimed * mean_ns).round() as Nanos);
        let has_spread = self.moments[0][0] >= 2.0;
        Some((
            total_ns,
            if has_spread { self.error_ns(untimed, mean_ns) } else { untimed * mean_ns },
        ))
    }

    fn error_ns(&self, untimed: f64, mean: f64) -> f64 {
        let weights = self.moments.map(|sums| sums[0]);
        let squares = self.moments.map(|[n, x, xx, _]| (xx - mean * (2.0 * x - mean * n)).max(0.0));
        let [n, x, xx, xxx] = self.moments[3];
        let cubes = xxx - mean * (3.0 * xx - mean * (3.0 * x - mean * n));
        let scale = untimed / weights[1];
        // Where weights differ, a long command may by luck have had a small one.
        let spread = (squares[1] / weights[1]).max(squares[0] / weights[0]);
        let of_mean = scale * scale * squares[2].max(spread * weights[2]);
        // Kish's effective sample size, and about what Student's t makes of it.
        let samples = (weights[1] * weights[1] / weights[2]).max(2.0);
        let z = Z_95 * (1.0 + 2.0 / (samples - 1.0));
        // A total that rests on a few long commands is like a Poisson count of them, whose interval
        // is wider than the normal one. This is what one of them adds.
        let step = if squares[2] > 0.0 { scale * cubes.abs() / squares[2] } else { 0.0 };
        let shift = Z_95 * Z_95 * step.min(of_mean.sqrt()) / 2.0;
        shift + (z * z * (of_mean + untimed * spread) + shift * shift).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(timings: impl IntoIterator<Item = (Nanos, u64)>) -> Sample {
        let mut sample = Sample::default();
        timings.into_iter().for_each(|(ns, weight)| sample.record(ns, weight));
        sample
    }

    #[test]
    fn a_total_of_timed_commands_is_exact() {
        assert_eq!(sample([(5, 1), (900, 1), (17, 1)]).total(3), Some((922, 0.0)));
        assert_eq!(Sample::default().total(3), None);
    }

    #[test]
    fn a_first_command_that_compiled_counts_once() {
        let sample = sample([(1_000_000, 1), (10, 1), (10, 8), (10, 8)]);
        assert_eq!(sample.total(101), Some((1_001_000, 0.0)));
    }

    #[test]
    fn merging_equals_recording_both() {
        let (one, other) = ([(10, 4), (30, 4)], [(20, 2), (70, 9)]);
        let mut merged = sample(one);
        merged.merge(&sample(other));
        assert_eq!(merged, sample(one.into_iter().chain(other)));
    }

    #[test]
    fn the_interval_of_even_durations_is_neither_too_narrow_nor_too_wide() {
        let mut random = fastrand::Rng::with_seed(23);
        let holds = |_: &usize| {
            let durations = Vec::from_iter((0..4_000).map(|_| random.u64(5_000..15_000)));
            let blocks = durations.chunks(20).map(|block| (block[random.usize(..20)], 20));
            let (total, error) = sample(blocks).total(4_000).unwrap();
            total.abs_diff(durations.iter().sum()) as f64 <= error
        };
        let held = (0..500).filter(holds).count();
        assert!((460..=490).contains(&held), "{held} of 500");
    }
}
