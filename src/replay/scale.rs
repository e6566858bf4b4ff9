//! What an error is measured against: the captured value's own size, or a floor.
//!
//! A result that cancels to almost nothing has the rounding error of its terms, so values near zero
//! need the floor. It is a low quantile of what the launch wrote, which no few values can raise.
//! Such a result lies among larger ones. Where its neighbours are tiny too, they lower the floor.

use super::element::{Element, Scalar};

/// One written value in this many lies below the floor. With fewer in all, there is none.
const QUANTILE: u64 = 10;
/// Sizes are counted by their exponent and the first three bits of their fraction.
const BIN_SHIFT: u32 = 49;
/// The elements on each side of a value that count as its neighbours.
const NEIGHBOURS: usize = 4;
/// The floor is at most this many times the neighbours' size. A smooth field that crosses zero
/// needs the room, and a value that is wholly wrong still counts as 1%.
const MAX_FLOOR_OVER_NEIGHBOURS: f64 = 100.0;
/// A cache line.
pub const LINE_BYTES: usize = 64;

/// A buffer as the captured launch found it and left it.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub element: Element,
    /// `None` if runs start from zeros.
    pub before: Option<&'a [u8]>,
    pub after: &'a [u8],
    /// For normalised pixels, the integer that stands for 1. Their steps are all of one size.
    pub full_scale: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub reference: Reference<'a>,
    pub floor: f64,
}

impl<'a> Reference<'a> {
    /// It reads the whole buffer.
    pub fn scale(self) -> Scale<'a> {
        Scale { floor: self.full_scale.unwrap_or_else(|| self.floor()), reference: self }
    }

    /// How far the launch moved a value.
    pub fn update(&self, index: usize) -> f64 {
        self.moved(self.after, index)
    }

    /// How far a run that left `output` moved it.
    pub fn moved(&self, output: &[u8], index: usize) -> f64 {
        let scalar = self.element.scalar;
        match self.before {
            Some(before) => scalar.distance(before, output, index),
            None => scalar.value(output, index).abs(),
        }
    }

    /// Whether the launch changed the value's cache line. It may have written the value itself over
    /// an equal one.
    pub fn is_written(&self, index: usize) -> bool {
        let start = index * self.element.scalar.bytes() / LINE_BYTES * LINE_BYTES;
        let line = start..self.after.len().min(start + LINE_BYTES);
        let zeros = &[0; LINE_BYTES][..line.len()];
        self.before.map_or(zeros, |before| &before[line.clone()]) != &self.after[line]
    }

    /// The median size of the nonzero values around this one, in its lane.
    fn neighbours_size(&self, index: usize) -> Option<f64> {
        let Element { scalar, lanes, .. } = self.element;
        let (mut sizes, mut count) = ([0.0; 2 * NEIGHBOURS], 0);
        let places = (1..=NEIGHBOURS)
            .flat_map(|step| [index.checked_sub(step * lanes), Some(index + step * lanes)]);
        for place in places.flatten().filter(|&place| place < self.after.len() / scalar.bytes()) {
            let size = scalar.value(self.after, place).abs();
            if size > 0.0 {
                sizes[count] = size;
                count += 1;
            }
        }
        sizes[..count].sort_unstable_by(f64::total_cmp);
        Some(sizes[count.checked_sub(1)? / 2])
    }

    fn floor(&self) -> f64 {
        let (scalar, mut bins) = (self.element.scalar, vec![0_u64; 1 << (63 - BIN_SHIFT)]);
        let (count, per_line) = (self.after.len() / scalar.bytes(), LINE_BYTES / scalar.bytes());
        let lines = (0..count).step_by(per_line).filter(|&first| self.is_written(first));
        for index in lines.flat_map(|first| first..count.min(first + per_line)) {
            let size = scalar.value(self.after, index).abs();
            if size > 0.0
                && size.is_finite()
                && !self.element.is_padding(index)
                && self.update(index) > 0.0
            {
                bins[(size.to_bits() >> BIN_SHIFT) as usize] += 1;
            }
        }
        let (rank, mut seen) = (bins.iter().sum::<u64>() / QUANTILE, 0);
        let bin = bins.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        f64::from_bits((bin.unwrap_or(0) as u64) << BIN_SHIFT)
    }
}

impl Scale<'_> {
    /// What the value is measured against, if that is more than its own size. Memory that the launch
    /// left alone has no floor, so that a stray store shows however small it is.
    pub fn floor_at(&self, index: usize) -> Option<f64> {
        let reference = &self.reference;
        let own = reference.element.scalar.value(reference.after, index).abs();
        let floor = Some(self.floor).filter(|&floor| own < floor)?;
        if reference.full_scale.is_some() {
            return Some(floor);
        }
        reference.is_written(index).then(|| {
            let local = own.max(reference.neighbours_size(index).unwrap_or(0.0));
            // A zero among zeros has no size to go by.
            if local > 0.0 { floor.min(local * MAX_FLOOR_OVER_NEIGHBOURS) } else { floor }
        })
    }

    /// A distance from the captured value, as a share of its size.
    pub fn relative(&self, index: usize, distance: f64) -> f64 {
        let Reference { element, after, .. } = self.reference;
        let own = element.scalar.value(after, index).abs();
        let size = match element.scalar {
            _ if distance.is_infinite() => return f64::INFINITY,
            // Below the smallest normal number, rounding no longer shrinks with the value.
            Scalar::F16 if own > 0.0 => own.max(2f64.powi(-14)),
            Scalar::F32 if own > 0.0 => own.max(f32::MIN_POSITIVE.into()),
            Scalar::F64 if own > 0.0 => own.max(f64::MIN_POSITIVE),
            _ => own,
        };
        distance / size.max(self.floor_at(index).unwrap_or(0.0))
    }
}
