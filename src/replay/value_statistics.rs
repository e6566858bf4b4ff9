//! The range and distribution of a buffer's values.

use serde::Serialize;

use super::element::{Element, Scalar};

const BINS: usize = 256;
/// The histogram of a larger buffer is of this many values.
const MAX_SAMPLES: usize = 1 << 18;
/// Finer than any heat map.
const MAX_MARKS: usize = 1 << 15;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Statistics {
    /// Of the finite values. `None` if there are none.
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub mean: Option<f64>,
    pub nans: u64,
    pub infinities: u64,
    pub zeros: u64,
    /// Equal bins from `min` to `max`.
    #[serde(skip)]
    pub histogram: Vec<u64>,
    #[serde(skip)]
    pub is_histogram_sampled: bool,
    #[serde(skip)]
    pub not_finite: Marks,
}

/// Some of the indices that have a property, in order: the first in each small block of a buffer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Marks {
    pub indices: Vec<usize>,
    block: usize,
}

impl Marks {
    pub fn for_count(count: usize) -> Self {
        Self { indices: Vec::new(), block: count.div_ceil(MAX_MARKS).max(1) }
    }

    pub fn add(&mut self, index: usize) {
        if self.indices.last().is_none_or(|last| last / self.block < index / self.block) {
            self.indices.push(index);
        }
    }
}

impl Statistics {
    pub fn of(element: Element, bytes: &[u8]) -> Self {
        let count = bytes.len() / element.scalar.bytes();
        match (element.scalar, bytemuck::try_cast_slice::<u8, f32>(bytes)) {
            // The commonest type gets a loop of its own.
            (Scalar::F32, Ok(floats)) => Self::of_values(element, count, |at| floats[at].into()),
            (scalar, _) => Self::of_values(element, count, |at| scalar.value(bytes, at)),
        }
    }

    fn of_values(element: Element, count: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut found = Self { not_finite: Marks::for_count(count), ..Self::default() };
        let (mut min, mut max, mut sum, mut finite) = (f64::MAX, f64::MIN, 0.0, 0_u64);
        for index in 0..count {
            match value(index) {
                _ if element.is_padding(index) => {}
                value @ f64::MIN..=f64::MAX => {
                    (min, max, sum, finite) =
                        (min.min(value), max.max(value), sum + value, finite + 1);
                    found.zeros += u64::from(value == 0.0);
                }
                value => {
                    *(if value.is_nan() { &mut found.nans } else { &mut found.infinities }) += 1;
                    found.not_finite.add(index);
                }
            }
        }
        if finite == 0 {
            return found;
        }
        (found.min, found.max, found.mean) = (Some(min), Some(max), Some(sum / finite as f64));
        // Stratified sampling, so that no period in the data can bias it.
        let (stride, mut random) = (count.div_ceil(MAX_SAMPLES), fastrand::Rng::with_seed(0));
        let picks = (0..count).step_by(stride).map(|at| random.usize(at..count.min(at + stride)));
        let mut histogram = vec![0; BINS];
        for value in
            picks.filter(|&at| !element.is_padding(at)).map(value).filter(|value| value.is_finite())
        {
            histogram[((found.position(value) * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        Self { histogram, is_histogram_sampled: stride > 1, ..found }
    }

    /// Where a value lies in the range, from 0 to 1.
    pub fn position(&self, value: f64) -> f64 {
        // Halving keeps the widest range finite.
        match self.min.zip(self.max) {
            Some((min, max)) if max > min => (value / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0),
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_are_not_finite_are_counted_apart() {
        let values = [1.0, f32::NAN, -3.0, 0.0, f32::INFINITY, 6.0];
        let found = Statistics::of(Element::parse("float").unwrap(), bytemuck::cast_slice(&values));
        assert_eq!((found.min, found.max, found.mean), (Some(-3.0), Some(6.0), Some(1.0)));
        assert_eq!((found.nans, found.infinities, found.zeros), (1, 1, 1));
        assert_eq!(found.not_finite.indices, [1, 4]);
    }

    #[test]
    fn every_value_of_any_bytes_is_counted_once() {
        let mut random = fastrand::Rng::with_seed(3);
        for name in ["char", "ushort", "long", "half", "float", "double"].repeat(20) {
            let element = Element::parse(name).unwrap();
            let bytes: Vec<u8> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
            let found = Statistics::of(element, &bytes);
            let counted = found.histogram.iter().sum::<u64>() + found.nans + found.infinities;
            assert_eq!(counted as usize, bytes.len() / element.scalar.bytes(), "{name}");
        }
    }
}
