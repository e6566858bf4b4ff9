//! The recent history of one quantity, for charts.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nanos;

/// `[time_ns, value]` pairs, oldest first. A time without a reading has no pair.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimeSeries(VecDeque<(Nanos, f64)>);

impl TimeSeries {
    /// Ten minutes at one reading a second.
    pub const LONG: usize = 600;
    /// A minute, for histories that exist once per table row.
    pub const SHORT: usize = 60;

    /// Appends a reading, keeping the newest `limit` of them.
    pub fn push(&mut self, at: Nanos, value: f64, limit: usize) {
        if !value.is_finite() {
            return;
        }
        self.0.drain(..(self.0.len() + 1).saturating_sub(limit).min(self.0.len()));
        self.0.push_back((at, value));
    }

    pub fn latest(&self) -> Option<f64> {
        self.0.back().map(|&(_, value)| value)
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Nanos, f64)> + ExactSizeIterator + Clone {
        self.0.iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_finite_readings() {
        let mut series = TimeSeries::default();
        for (at, value) in [(1, 1.0), (2, 2.0), (3, 3.0), (4, f64::NAN)] {
            series.push(at, value, 2);
        }
        assert_eq!(series.iter().collect::<Vec<_>>(), [(2, 2.0), (3, 3.0)]);
    }
}
