//! Compares a buffer with the captured one, and derives a tolerance from the kernel's own runs.

use serde::Serialize;

use super::element::Element;
use super::statistics::{Marks, Statistics};

/// Equal blocks of this size are skipped at the speed of `memcmp`.
const BLOCK_BYTES: usize = 4096;
/// A cache line.
const LINE_BYTES: usize = 64;
/// A few runs show only part of the variation.
const VARIATION_MARGIN: f64 = 4.0;
/// A tolerance above this share of the largest value would pass real mistakes.
const MAX_RELATIVE_TOLERANCE: f64 = 0.01;

/// What counts as equal. The default is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tolerance {
    pub absolute: f64,
    /// The runs wrote the same values to different places, as when an atomic counter picks them.
    pub is_any_order: bool,
    /// It is so wide that a match says little.
    pub is_loose: bool,
}

/// How runs of one kernel differ from its first, in one buffer.
#[derive(Debug, Clone, Copy, Default)]
pub struct Variation {
    largest: f64,
    has_other_values: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    /// The values that are not equal to the captured ones.
    pub values: u64,
    pub beyond_tolerance: u64,
    /// The first beyond the tolerance, or else the first of all.
    pub first: DifferingValue,
    /// Infinite where only one side is NaN.
    pub max_error: f64,
    /// As a share of the largest captured value.
    pub max_relative_error: f64,
    #[serde(skip)]
    pub marks: Marks,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DifferingValue {
    /// In scalars.
    pub index: usize,
    pub captured: String,
    pub replayed: String,
}

impl Variation {
    pub fn add(&mut self, element: Element, first: &[u8], other: &[u8]) {
        let mut hash_difference = 0_u64;
        for_each_difference(element, first, other, |index, distance| {
            self.largest = self.largest.max(distance);
            hash_difference =
                hash_difference.wrapping_add(hash_delta(element, first, other, index));
        });
        self.has_other_values |= hash_difference != 0;
    }

    pub fn tolerance(self, element: Element, captured: &[u8]) -> Tolerance {
        if !self.has_other_values {
            return Tolerance { is_any_order: self.largest > 0.0, ..Tolerance::default() };
        }
        let absolute = self.largest * VARIATION_MARGIN;
        let is_loose =
            absolute > MAX_RELATIVE_TOLERANCE * Statistics::of(element, captured).magnitude();
        Tolerance { absolute, is_any_order: false, is_loose }
    }
}

/// `None` if all values are equal.
pub fn compare(
    element: Element,
    captured: &[u8],
    replayed: &[u8],
    tolerance: Tolerance,
) -> Option<Difference> {
    let mut marks = Marks::for_count(captured.len() / element.scalar.bytes());
    let (mut values, mut beyond, mut first_beyond) = (0, 0, None);
    let (mut max_error, mut hash_difference) = (0.0_f64, 0_u64);
    for_each_difference(element, captured, replayed, |index, distance| {
        marks.add(index);
        (values, max_error) = (values + 1, max_error.max(distance));
        if distance > tolerance.absolute {
            beyond += 1;
            first_beyond.get_or_insert(index);
        }
        if tolerance.is_any_order {
            hash_difference =
                hash_difference.wrapping_add(hash_delta(element, captured, replayed, index));
        }
    });
    let index = first_beyond.or(marks.indices.first().copied())?;
    let text = |bytes| element.scalar.text(bytes, index);
    Some(Difference {
        values,
        beyond_tolerance: if tolerance.is_any_order && hash_difference == 0 { 0 } else { beyond },
        first: DifferingValue { index, captured: text(captured), replayed: text(replayed) },
        max_error,
        max_relative_error: max_error / Statistics::of(element, captured).magnitude(),
        marks,
    })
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

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;

    use super::*;

    fn tolerance<T: bytemuck::Pod>(element: Element, first: &[T], other: &[T]) -> Tolerance {
        let mut variation = Variation::default();
        variation.add(element, cast_slice(first), cast_slice(other));
        variation.tolerance(element, cast_slice(first))
    }

    #[test]
    fn rounding_that_varies_is_tolerated_and_a_mistake_is_not() {
        let (float, captured) = (Element::parse("float").unwrap(), [1000.0_f32, 5.0]);
        let tolerance = tolerance(float, &captured, &[1000.25, 5.0]);
        assert_eq!(tolerance, Tolerance { absolute: 1.0, is_any_order: false, is_loose: false });
        let found = compare(float, cast_slice(&captured), cast_slice(&[999.5_f32, 7.0]), tolerance)
            .unwrap();
        assert_eq!((found.values, found.beyond_tolerance, found.max_relative_error), (2, 1, 0.002));
        assert_eq!(
            (found.first.index, &*found.first.captured, &*found.first.replayed),
            (1, "5.0", "7.0")
        );
    }

    #[test]
    fn a_list_in_another_order_must_keep_its_values() {
        let (int, captured) = (Element::parse("int").unwrap(), [1, 2, 3, 4]);
        let tolerance = tolerance(int, &captured, &[2, 1, 3, 4]);
        let beyond = |list: [i32; 4]| {
            compare(int, cast_slice(&captured), cast_slice(&list), tolerance)
                .unwrap()
                .beyond_tolerance
        };
        assert_eq!([beyond([4, 3, 2, 1]), beyond([2, 2, 3, 3])], [0, 2]);
        assert!(super::tests::tolerance(int, &captured, &[4, 2, 3, 4]).is_loose);
    }

    #[test]
    fn the_padding_of_three_lanes_is_ignored() {
        let (left, right) = ([1.0_f32, 2.0, 3.0, 0.0], [1.0_f32, 2.0, 3.0, 9.0]);
        let float3 = Element::parse("float3").unwrap();
        assert_eq!(
            compare(float3, cast_slice(&left), cast_slice(&right), Tolerance::default()),
            None
        );
    }

    #[test]
    fn any_changed_bit_is_found_where_it_is() {
        let mut random = fastrand::Rng::with_seed(5);
        for name in ["uchar", "short", "uint", "long"].repeat(25) {
            let element = Element::parse(name).unwrap();
            let captured = vec![7; random.usize(1..1500) * 8];
            let (mut replayed, at) = (captured.clone(), random.usize(..captured.len()));
            replayed[at] ^= 1 << random.u8(..8);
            let index = at / element.scalar.bytes();
            let found = compare(element, &captured, &replayed, Tolerance::default()).unwrap();
            assert_eq!((found.beyond_tolerance, found.first.index), (1, index));
            assert_eq!(changed_lines(element, &captured, &replayed).1.indices, [index]);
        }
    }
}
