//! Derives a tolerance from how a kernel's own runs differ.

use std::cell::LazyCell;
use std::sync::Arc;

use super::comparison::{Tolerance, for_each_difference, hash_delta};
use super::rounding;
use super::scale::Reference;

/// A few runs show only part of the variation.
const VARIATION_MARGIN: f64 = 4.0;
/// A tolerance above this share of a value would pass real mistakes. A value that needs it is noisy.
const MAX_RELATIVE_TOLERANCE: f64 = 0.01;

/// How runs of one kernel differ from its first, in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Variation {
    runs: u32,
    largest: f64,
    /// Among the values that are not noisy.
    largest_relative: f64,
    /// The runs in which each value was noisy. Empty if none was.
    noisy_runs: Vec<u8>,
    /// The share that a sum in another order may be off by.
    rounding: f64,
    has_other_values: bool,
}

impl Variation {
    pub fn add(&mut self, reference: Reference, first: &[u8], other: &[u8]) {
        let (element, mut hash_difference) = (reference.element, 0_u64);
        let scale = LazyCell::new(|| reference.scale());
        for_each_difference(element, first, other, |index, distance| {
            self.largest = self.largest.max(distance);
            let relative = scale.relative(index, distance);
            if relative * VARIATION_MARGIN > MAX_RELATIVE_TOLERANCE {
                self.noisy_runs.resize(first.len() / element.scalar.bytes(), 0);
                self.noisy_runs[index] = self.noisy_runs[index].saturating_add(1);
            } else if self.noisy_runs.get(index).is_none_or(|&runs| runs == 0) {
                self.largest_relative = self.largest_relative.max(relative);
            }
            hash_difference =
                hash_difference.wrapping_add(hash_delta(element, first, other, index));
        });
        self.runs += 1;
        self.rounding =
            rounding::limits(element.scalar).map_or(0.0, |(_, accumulated)| accumulated);
        self.has_other_values |= hash_difference != 0;
    }

    pub fn tolerance(&self) -> Tolerance {
        if !self.has_other_values {
            return Tolerance { is_any_order: self.largest > 0.0, ..Tolerance::default() };
        }
        let [absolute, relative] =
            [self.largest, self.largest_relative].map(|largest| largest * VARIATION_MARGIN);
        if self.noisy_runs.is_empty() {
            return Tolerance { absolute, relative, ..Tolerance::default() };
        }
        // Good and Turing's estimate: a further run shows about `seen_once / runs` new noisy values.
        // A comparison has two such runs, the captured one and the replayed one.
        let seen_once = self.noisy_runs.iter().filter(|&&runs| runs == 1).count();
        let factor = (2.0 * VARIATION_MARGIN / f64::from(self.runs)).max(1.0);
        Tolerance {
            absolute,
            // The order of the work varies, so a value that was steady so far may round otherwise.
            relative: relative.max(self.rounding),
            is_loose: true,
            noisy: Arc::new(self.noisy_runs.iter().map(|&runs| runs > 0).collect()),
            unseen_noisy: (seen_once as f64 * factor) as usize,
            ..Tolerance::default()
        }
    }
}
