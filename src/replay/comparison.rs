//! Compares a buffer with the captured one, and derives a tolerance from the kernel's own runs.

#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use serde::Serialize;

use super::element::Element;
use super::rounding::ErrorSums;
use super::scale::{LINE_BYTES, Reference, Scale};
use super::statistics::Marks;

/// Equal blocks of this size are skipped at the speed of `memcmp`.
const BLOCK_BYTES: usize = 4096;
/// A few runs show only part of the variation.
const VARIATION_MARGIN: f64 = 4.0;
/// A tolerance above this share of a value would pass real mistakes.
const MAX_RELATIVE_TOLERANCE: f64 = 0.01;

/// What counts as equal. The default is exact. Shares are of a value's [`Scale`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tolerance {
    /// From how the kernel's own runs vary. An error must be within both.
    pub absolute: f64,
    pub relative: f64,
    /// The share that the user allows besides.
    pub allowed: f64,
    /// The runs wrote the same values to different places, as when an atomic counter picks them.
    pub is_any_order: bool,
    /// It is so wide that a match says little.
    pub is_loose: bool,
}

/// How runs of one kernel differ from its first, in one buffer.
#[derive(Debug, Clone, Copy, Default)]
pub struct Variation {
    largest: f64,
    largest_relative: f64,
    has_other_values: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    /// The values that are not equal to the captured ones.
    pub values: u64,
    pub beyond_tolerance: u64,
    /// Those beyond it that lie where the captured launch changed nothing.
    pub stray_values: u64,
    /// The first beyond the tolerance, or else the first of all.
    pub first: DifferingValue,
    /// Likewise, the one with the largest relative error.
    pub worst: DifferingValue,
    /// Infinite where only one side is NaN.
    pub max_error: f64,
    pub max_relative_error: f64,
    /// A written value that is smaller is measured against this.
    pub floor: f64,
    /// The share that accepts the errors, if they are rounding.
    pub rounding_tolerance: Option<f64>,
    #[serde(skip)]
    pub is_worst_below_floor: bool,
    #[serde(skip)]
    pub marks: Marks,
    /// The largest relative error in each mark's block.
    #[serde(skip)]
    pub mark_errors: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DifferingValue {
    /// In scalars.
    pub index: usize,
    pub captured: String,
    pub replayed: String,
    pub relative_error: f64,
}

impl Tolerance {
    fn accepts(&self, distance: f64, relative: f64) -> bool {
        self.allowed > 0.0 && relative <= self.allowed
            || distance <= self.absolute && (self.is_loose || relative <= self.relative)
    }
}

impl Variation {
    pub fn add(&mut self, reference: Reference, first: &[u8], other: &[u8]) {
        let (element, mut hash_difference) = (reference.element, 0_u64);
        let scale = LazyCell::new(|| reference.scale());
        for_each_difference(element, first, other, |index, distance| {
            self.largest = self.largest.max(distance);
            self.largest_relative = self.largest_relative.max(scale.relative(index, distance));
            hash_difference =
                hash_difference.wrapping_add(hash_delta(element, first, other, index));
        });
        self.has_other_values |= hash_difference != 0;
    }

    pub fn tolerance(self) -> Tolerance {
        if !self.has_other_values {
            return Tolerance { is_any_order: self.largest > 0.0, ..Tolerance::default() };
        }
        let [absolute, relative] =
            [self.largest, self.largest_relative].map(|largest| largest * VARIATION_MARGIN);
        let is_loose = relative > MAX_RELATIVE_TOLERANCE;
        Tolerance { absolute, relative, is_loose, ..Tolerance::default() }
    }
}

/// `None` if all values are equal.
pub fn compare(reference: Reference, replayed: &[u8], tolerance: Tolerance) -> Option<Difference> {
    let Reference { element, after: captured, .. } = reference;
    let scale = LazyCell::new(|| reference.scale());
    let mut marks = Marks::for_count(captured.len() / element.scalar.bytes());
    let (mut values, mut beyond, mut stray_values, mut first_beyond) = (0, 0, 0, None);
    let (mut max_error, mut hash_difference, mut sums) = (0.0_f64, 0_u64, ErrorSums::default());
    let (mut mark_errors, mut worst) = (Vec::new(), ((false, 0.0, 0.0), 0));
    for_each_difference(element, captured, replayed, |index, distance| {
        let relative = scale.relative(index, distance);
        marks.add(index);
        mark_errors.resize(marks.indices.len(), 0.0);
        mark_errors.last_mut().into_iter().for_each(|error| *error = relative.max(*error));
        sums.add(&reference, replayed, index, relative);
        (values, max_error) = (values + 1, max_error.max(distance));
        let is_beyond = !tolerance.accepts(distance, relative);
        if is_beyond {
            beyond += 1;
            stray_values += u64::from(!reference.is_written(index));
            first_beyond.get_or_insert(index);
        }
        if (is_beyond, relative, distance) > worst.0 {
            worst = ((is_beyond, relative, distance), index);
        }
        if tolerance.is_any_order {
            hash_difference =
                hash_difference.wrapping_add(hash_delta(element, captured, replayed, index));
        }
    });
    let first = first_beyond.or(marks.indices.first().copied())?;
    let is_reordered = tolerance.is_any_order && hash_difference == 0;
    let worst = DifferingValue::at(worst.1, &scale, replayed);
    Some(Difference {
        values,
        beyond_tolerance: if is_reordered { 0 } else { beyond },
        stray_values: if is_reordered { 0 } else { stray_values },
        first: DifferingValue::at(first, &scale, replayed),
        is_worst_below_floor: scale.is_below_floor(worst.index),
        worst,
        max_error,
        max_relative_error: mark_errors.iter().copied().fold(0.0, f64::max),
        floor: scale.floor,
        rounding_tolerance: sums.tolerance(&reference),
        marks,
        mark_errors,
    })
}

impl DifferingValue {
    fn at(index: usize, scale: &Scale, replayed: &[u8]) -> Self {
        let (scalar, captured) = (scale.reference.element.scalar, scale.reference.after);
        Self {
            index,
            captured: scalar.text(captured, index),
            replayed: scalar.text(replayed, index),
            relative_error: scale.relative(index, scalar.distance(captured, replayed, index)),
        }
    }
}

/// The bytes in the cache lines that differ, and the indices at which they start.
pub fn changed_lines(element: Element, before: &[u8], after: &[u8]) -> (u64, Marks) {
    let size = element.scalar.bytes();
    let (mut bytes, mut marks) = (0, Marks::for_count(before.len() / size));
    for block in differing_blocks(before, after) {
        for start in block.clone().step_by(LINE_BYTES) {
            let line = start..block.end.min(start + LINE_BYTES);
            if before[line.clone()] != after[line.clone()] {
                bytes += line.len() as u64;
                marks.add(line.clone().find(|&at| before[at] != after[at]).unwrap_or(start) / size);
            }
        }
    }
    (bytes, marks)
}

/// Whether a cache line that is not all zeros is the same on both sides.
pub fn keeps_a_nonzero_line(before: &[u8], after: &[u8]) -> bool {
    let mut lines = before.chunks(LINE_BYTES).zip(after.chunks(LINE_BYTES));
    lines.any(|(before, after)| before == after && before != &[0; LINE_BYTES][..before.len()])
}

fn differing_blocks(left: &[u8], right: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let blocks =
        (0..left.len()).step_by(BLOCK_BYTES).map(|at| at..left.len().min(at + BLOCK_BYTES));
    blocks.filter(|block| left[block.clone()] != right[block.clone()])
}

fn for_each_difference(
    element: Element,
    left: &[u8],
    right: &[u8],
    mut visit: impl FnMut(usize, f64),
) {
    let size = element.scalar.bytes();
    for block in differing_blocks(left, right) {
        for index in block.start / size..block.end / size {
            let distance = element.scalar.distance(left, right, index);
            if distance > 0.0 && !element.is_padding(index) {
                visit(index, distance);
            }
        }
    }
}

/// These sum to 0 over two buffers with the same values in any order: an additive multiset hash.
fn hash_delta(element: Element, left: &[u8], right: &[u8], index: usize) -> u64 {
    let hash = |bytes| fastrand::Rng::with_seed(element.scalar.bits(bytes, index)).u64(..);
    hash(left).wrapping_sub(hash(right))
}
