//! Whether a buffer's errors are what rounding makes, and the tolerance that accepts them.

use super::element::Scalar;
use super::scale::Reference;

/// Errors lean one way if their signed sum is this share of their sizes' sum.
const LEANING: f64 = 0.9;
/// Fewer errors may all have one sign by chance.
const MIN_ERRORS_TO_LEAN: u64 = 12;
/// Errors of this share of what the launch added to the values are no rounding of that work.
const MAX_SHARE_OF_UPDATE: f64 = 0.01;
/// Rounding moves a pixel only where it lay on the edge between two steps.
const MAX_SHARE_OF_PIXELS: f64 = 0.01;

/// A few units in the last place, and what long sums and cancellation add up to. `None` for integers.
pub fn limits(scalar: Scalar) -> Option<(f64, f64)> {
    match scalar {
        Scalar::F16 => Some((1e-3, 1e-3)),
        Scalar::F32 => Some((1e-6, 1e-4)),
        Scalar::F64 => Some((2e-15, 1e-12)),
        _ => None,
    }
}

/// Sums over a buffer's differing values.
#[derive(Default)]
pub struct ErrorSums {
    count: u64,
    worst: f64,
    /// Of the relative errors: their sizes, and signed upwards and away from zero.
    relative: f64,
    upwards: f64,
    outwards: f64,
    absolute: f64,
    updates: f64,
}

impl ErrorSums {
    pub fn add(&mut self, reference: &Reference, replayed: &[u8], index: usize, relative: f64) {
        let [old, new] =
            [reference.after, replayed].map(|bytes| reference.element.scalar.value(bytes, index));
        self.count += 1;
        self.worst = self.worst.max(relative);
        self.relative += relative;
        self.upwards += relative.copysign(new - old);
        self.outwards += relative.copysign(new.abs() - old.abs());
        self.absolute += (new - old).abs();
        self.updates += reference.update(index);
    }

    /// `None` unless the errors are rounding.
    pub fn tolerance(&self, reference: &Reference) -> Option<f64> {
        if self.count == 0 {
            return None;
        }
        let Some((last_places, accumulated)) = limits(reference.element.scalar) else {
            return self.pixel_tolerance(reference);
        };
        // A slightly wrong constant moves all values the same way.
        let leans = self.count >= MIN_ERRORS_TO_LEAN
            && self.upwards.abs().max(self.outwards.abs()) >= LEANING * self.relative;
        let is_noise = !leans && self.absolute <= MAX_SHARE_OF_UPDATE * self.updates;
        let is_rounding = self.worst <= if is_noise { accumulated } else { last_places };
        is_rounding.then(|| 10f64.powf(self.worst.log10().floor() + 1.0).min(accumulated))
    }

    fn pixel_tolerance(&self, reference: &Reference) -> Option<f64> {
        let step = 1.0 / reference.full_scale?;
        let values = reference.after.len() / reference.element.scalar.bytes();
        let decade = 10f64.powf(step.log10().floor());
        (self.worst <= step && self.count as f64 <= MAX_SHARE_OF_PIXELS * values as f64)
            .then(|| (step / decade).ceil() * decade)
    }
}
