//! A weighted histogram of durations.

use std::fmt;
use std::sync::LazyLock;

use hdrhistogram::Histogram;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Nanos;

/// Two digits make a bucket under 0.8% wide, so its midpoint is within 0.4% of any value in it.
pub const SIGNIFICANT_DIGITS: u8 = 2;
/// About 13 days. Longer durations count as this one.
pub const LONGEST_DURATION: Nanos = 1 << 50;

static BUCKETING: LazyLock<Histogram<u8>> = LazyLock::new(|| {
    Histogram::new_with_max(LONGEST_DURATION, SIGNIFICANT_DIGITS).expect("the bounds are valid")
});

/// Durations in HdrHistogram's buckets. Only occupied buckets are kept: dense histograms of ten
/// thousand kernels would take hundreds of megabytes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Distribution {
    /// The shortest duration, exactly. Null if there is none.
    min_ns: Option<Nanos>,
    /// The longest duration, exactly. Null if there is none.
    max_ns: Option<Nanos>,
    /// The sum of each duration times its weight.
    sum_ns: u64,
    /// `[midpoint_ns, weight]` pairs in rising order.
    #[serde(deserialize_with = "checked_buckets")]
    buckets: Vec<(Nanos, u64)>,
}

/// There are only some thousands of distinct midpoints, which bounds what a crafted file can cost.
fn checked_buckets<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(Nanos, u64)>, D::Error> {
    struct Buckets;

    impl<'de> de::Visitor<'de> for Buckets {
        type Value = Vec<(Nanos, u64)>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a histogram's [midpoint, weight] pairs")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut pairs: A) -> Result<Self::Value, A::Error> {
            let mut buckets = Self::Value::new();
            while let Some((midpoint, weight)) = pairs.next_element::<(Nanos, u64)>()? {
                let rises = buckets.last().is_none_or(|&(last, _)| last < midpoint);
                if !rises || BUCKETING.median_equivalent(midpoint.min(LONGEST_DURATION)) != midpoint
                {
                    let message =
                        format!("{midpoint} is not the midpoint of a histogram's next bucket");
                    return Err(de::Error::custom(message));
                }
                buckets.push((midpoint, weight));
            }
            Ok(buckets)
        }
    }

    input.deserialize_seq(Buckets)
}

impl Distribution {
    /// Records a sampled duration that represents `weight` commands.
    pub fn record(&mut self, duration: Nanos, weight: u64) {
        if weight == 0 {
            return;
        }
        let duration = duration.min(LONGEST_DURATION);
        self.widen(duration);
        self.sum_ns = self.sum_ns.saturating_add(duration.saturating_mul(weight));
        self.add_to_bucket(BUCKETING.median_equivalent(duration), weight);
    }

    pub fn merge(&mut self, other: &Self) {
        let Self { min_ns, max_ns, sum_ns, buckets } = other;
        min_ns.iter().chain(max_ns).for_each(|&bound| self.widen(bound));
        self.sum_ns = self.sum_ns.saturating_add(*sum_ns);
        for &(midpoint, weight) in buckets {
            self.add_to_bucket(midpoint, weight);
        }
    }

    /// The same shape, with weights that add up to `count`. An empty one stays so.
    pub fn scaled_to(&self, count: u64) -> Self {
        let weights = apportion(count, self.buckets.iter().map(|&(_, weight)| weight));
        let buckets = self.buckets.iter().zip(weights).filter(|&(_, weight)| weight > 0);
        let sum_ns = u128::from(self.sum_ns) * u128::from(count) / u128::from(self.weight().max(1));
        Self {
            sum_ns: sum_ns.try_into().unwrap_or(u64::MAX),
            buckets: buckets.map(|(&(midpoint, _), weight)| (midpoint, weight)).collect(),
            ..*self
        }
    }

    fn widen(&mut self, duration: Nanos) {
        self.min_ns = Some(self.min_ns.map_or(duration, |min| min.min(duration)));
        self.max_ns = self.max_ns.max(Some(duration));
    }

    fn add_to_bucket(&mut self, midpoint: Nanos, weight: u64) {
        match self.buckets.binary_search_by_key(&midpoint, |&(midpoint, _)| midpoint) {
            Ok(at) => self.buckets[at].1 = self.buckets[at].1.saturating_add(weight),
            Err(at) => self.buckets.insert(at, (midpoint, weight)),
        }
    }

    /// `(midpoint, weight)` of each occupied bucket, in rising order.
    pub fn buckets(&self) -> &[(Nanos, u64)] {
        &self.buckets
    }

    pub fn weight(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, &(_, weight)| sum.saturating_add(weight))
    }

    pub fn min(&self) -> Option<Nanos> {
        self.min_ns
    }

    pub fn max(&self) -> Option<Nanos> {
        self.max_ns
    }

    pub fn mean(&self) -> Option<f64> {
        (self.weight() > 0).then(|| self.sum_ns as f64 / self.weight() as f64)
    }

    pub fn standard_deviation(&self) -> Option<f64> {
        let mean = self.mean()?;
        let square =
            |&(midpoint, weight): &(Nanos, u64)| (midpoint as f64 - mean).powi(2) * weight as f64;
        Some((self.buckets.iter().map(square).sum::<f64>() / self.weight() as f64).sqrt())
    }

    /// The nearest-rank quantile, for `fraction` from 0 to 1.
    pub fn quantile(&self, fraction: f64) -> Option<Nanos> {
        let rank = ((fraction * self.weight() as f64).ceil() as u64).clamp(1, self.weight().max(1));
        let mut seen = 0u64;
        let &(midpoint, _) = self.buckets.iter().find(|&&(_, weight)| {
            seen = seen.saturating_add(weight);
            seen >= rank
        })?;
        // A file's bounds are untrusted. The clamp keeps sums of quantiles from overflowing.
        Some(midpoint.max(self.min_ns?).min(self.max_ns?).min(LONGEST_DURATION))
    }

    pub fn median(&self) -> Option<Nanos> {
        self.quantile(0.5)
    }
}

/// Parts of `total` in proportion to the weights. Their running sum is rounded, so none is lost.
pub(super) fn apportion(
    total: u64,
    weights: impl Iterator<Item = u64> + Clone,
) -> impl Iterator<Item = u64> {
    let whole = u128::from(weights.clone().fold(0, u64::saturating_add).max(1));
    weights.scan((0u64, 0), move |(weight_so_far, given), weight| {
        *weight_so_far = weight_so_far.saturating_add(weight);
        let due = ((u128::from(total) * u128::from(*weight_so_far) + whole / 2) / whole) as u64;
        Some(due - std::mem::replace(given, due))
    })
}

impl FromIterator<Nanos> for Distribution {
    fn from_iter<I: IntoIterator<Item = Nanos>>(durations: I) -> Self {
        let mut distribution = Self::default();
        durations.into_iter().for_each(|duration| distribution.record(duration, 1));
        distribution
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_durations(random: &mut fastrand::Rng) -> Vec<Nanos> {
        let longest = 1 << random.u32(1..40);
        (0..random.usize(1..300)).map(|_| random.u64(..longest)).collect()
    }

    #[test]
    fn an_empty_distribution_knows_nothing() {
        let empty = Distribution::default();
        assert_eq!((empty.median(), empty.mean(), empty.max()), (None, None, None));
    }

    #[test]
    fn quantiles_are_within_half_a_bucket_of_the_sorted_samples() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let mut durations = random_durations(&mut random);
            let distribution: Distribution = durations.iter().copied().collect();
            durations.sort_unstable();
            for fraction in [0.0, 0.5, 0.9, 0.99, 1.0] {
                let rank = (fraction * durations.len() as f64).ceil().max(1.0) as usize;
                let (exact, found) =
                    (durations[rank - 1], distribution.quantile(fraction).unwrap());
                assert!(found.abs_diff(exact) as f64 <= exact as f64 * 0.004, "{found} {exact}");
            }
        }
    }

    #[test]
    fn merging_equals_recording_both() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let (left, right) = (random_durations(&mut random), random_durations(&mut random));
            let mut merged: Distribution = left.iter().copied().collect();
            merged.merge(&right.iter().copied().collect());
            assert_eq!(merged, left.into_iter().chain(right).collect());
        }
    }

    #[test]
    fn a_weight_counts_as_that_many_samples() {
        let mut weighted = Distribution::default();
        weighted.record(10, 3);
        weighted.record(90, 1);
        assert_eq!(weighted, [10, 10, 10, 90].into_iter().collect());
        assert_eq!((weighted.median(), weighted.mean()), (Some(10), Some(30.0)));
    }

    #[test]
    fn whatever_is_recorded_reads_back_and_nothing_else_does() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..100 {
            let written: Distribution =
                random_durations(&mut random).into_iter().chain([u64::MAX]).collect();
            let text = serde_json::to_string(&written).unwrap();
            assert_eq!(serde_json::from_str::<Distribution>(&text).unwrap(), written);
        }
        for buckets in
            ["[[5,1],[5,1]]", "[[6,1],[5,1]]", "[[1000001,1]]", "[[18446744073709551615,1]]"]
        {
            let text = format!(r#"{{"buckets": {buckets}}}"#);
            assert!(serde_json::from_str::<Distribution>(&text).is_err(), "{buckets}");
        }
    }

    #[test]
    fn huge_values_saturate() {
        let mut huge = Distribution::default();
        huge.record(u64::MAX, u64::MAX);
        huge.record(u64::MAX, u64::MAX);
        assert_eq!((huge.median(), huge.weight()), (Some(LONGEST_DURATION), u64::MAX));
    }
}
