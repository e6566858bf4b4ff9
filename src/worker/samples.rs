//! The durations that a benchmark or a replay has collected, and when they are enough.

use crate::model::Nanos;
use crate::model::clock::MICROSECOND;

/// Bounds the memory and the events that one row takes.
const MAX_SAMPLES: usize = 500;

/// When to stop sampling: once the median is stable, or the time budget is spent.
#[derive(Debug, Clone, Copy)]
pub struct StopRule {
    pub budget: Nanos,
    /// The median is stable once it is known to within this fraction.
    pub tolerance: f64,
}

#[derive(Debug, Default)]
pub struct Samples {
    sorted: Vec<Nanos>,
    pub rejected: usize,
}

impl Samples {
    /// `None` is a sample whose timestamps made no sense.
    pub fn add(&mut self, duration: Option<Nanos>) {
        match duration {
            Some(duration) => {
                self.sorted.insert(self.sorted.partition_point(|&kept| kept < duration), duration);
            }
            None => self.rejected += 1,
        }
    }

    pub fn durations(&self) -> &[Nanos] {
        &self.sorted
    }

    /// Interpolates between the two nearest samples (Hyndman and Fan's definition 7).
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let position = fraction * self.sorted.len().checked_sub(1)? as f64;
        let [below, above] =
            [position.floor(), position.ceil()].map(|index| self.sorted[index as usize] as f64);
        Some(below + (above - below) * position.fract())
    }

    /// 0 without samples.
    pub fn median(&self) -> Nanos {
        self.quantile(0.5).unwrap_or(0.0) as Nanos
    }

    /// Half the width of the median's 95% confidence interval, as a fraction of the median: the
    /// notch of a box plot (McGill, Tukey and Larsen, 1978).
    fn margin(&self) -> Option<f64> {
        let range = self.quantile(0.75)? - self.quantile(0.25)?;
        Some(1.58 * range / (self.sorted.len() as f64).sqrt() / self.quantile(0.5)?.max(1.0))
    }

    pub fn are_enough(&self, stop_rule: StopRule, elapsed: Nanos) -> bool {
        let tried = self.sorted.len() + self.rejected;
        // A few samples in a row can agree by luck, so stability also needs a minimum time.
        let is_stable = self.sorted.len() >= 5
            && elapsed >= stop_rule.budget / 4
            && self.margin().is_some_and(|margin| margin <= stop_rule.tolerance);
        // Exceed the budget to get three samples, the fewest whose median ignores an outlier.
        let is_late = elapsed >= stop_rule.budget * if tried >= 3 { 1 } else { 12 };
        is_stable || is_late || tried >= MAX_SAMPLES
    }
}

impl Extend<Nanos> for Samples {
    fn extend<T: IntoIterator<Item = Nanos>>(&mut self, durations: T) {
        durations.into_iter().for_each(|duration| self.add(Some(duration)));
    }
}

impl FromIterator<Nanos> for Samples {
    fn from_iter<T: IntoIterator<Item = Nanos>>(durations: T) -> Self {
        let mut sorted = Vec::from_iter(durations);
        sorted.sort_unstable();
        Self { sorted, rejected: 0 }
    }
}

/// Whether `interval` is within the host's wait, allowing for clock drift and timer resolution.
pub fn fits_within(interval: Nanos, host: Nanos) -> bool {
    interval <= host + host / 20 + 2 * MICROSECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    const STOP_RULE: StopRule = StopRule { budget: 1000, tolerance: 0.01 };

    fn samples(durations: impl IntoIterator<Item = Nanos>) -> Samples {
        durations.into_iter().collect()
    }

    #[test]
    fn quantiles_interpolate() {
        let samples = samples([40, 10, 30, 20]);
        let quartiles = [0.25, 0.5, 0.75].map(|at| samples.quantile(at).unwrap());
        assert_eq!(quartiles, [17.5, 25.0, 32.5]);
        assert_eq!(Samples::default().quantile(0.5), None);
    }

    #[test]
    fn the_median_splits_any_samples_in_half() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let all: Vec<_> = (0..random.usize(1..100)).map(|_| random.u64(..1000)).collect();
            let median = samples(all.iter().copied()).quantile(0.5).unwrap();
            assert!(all.iter().filter(|&&one| (one as f64) < median).count() <= all.len() / 2);
            assert!(all.iter().filter(|&&one| (one as f64) > median).count() <= all.len() / 2);
        }
    }

    #[test]
    fn steady_samples_stop_early_and_scattered_ones_at_the_budget() {
        let steady = samples([1000, 1001, 1002, 1003, 9000]);
        assert!(!steady.are_enough(STOP_RULE, 100));
        assert!(steady.are_enough(STOP_RULE, 300));

        let scattered = samples([500, 800, 1000, 1500, 3000]);
        assert!(!scattered.are_enough(STOP_RULE, 999));
        assert!(scattered.are_enough(STOP_RULE, 1000));
    }

    #[test]
    fn long_samples_get_overtime_but_not_for_ever() {
        assert!(!samples([2000]).are_enough(STOP_RULE, 2000));
        assert!(samples([20_000]).are_enough(STOP_RULE, 20_000));
    }
}
