//! What the kernels of `compute.cl` must produce, computed on the host.

use super::arithmetic::{Arithmetic, Variant};
use crate::worker::bench::error::{Error, Result, expect_word};
use crate::worker::bench::random_data;
use crate::worker::driver::Argument;

/// Work-items repeat their seeds after this many.
const SEED_PERIOD: usize = 256;

/// One step of each chain, with its constants.
#[derive(Clone, Copy)]
pub enum Recurrence {
    /// `x * a + b`. Rounding leaves a chain within `tolerance` of the exact value.
    Real { a: f32, b: f32, tolerance: f64 },
    /// `x * x + next`.
    Square,
    /// The dot product of the bytes of `x` and `a`, plus `next`.
    Dot { a: u32 },
}

impl Recurrence {
    pub fn random(arithmetic: Arithmetic) -> Self {
        // Each step damps the accumulated rounding error by `shrink`, which bounds it.
        let real = |shrink: f32, epsilon: f32| Self::Real {
            a: shrink - 1.0,
            b: f32::from(fastrand::i16(-512..-256)) / 256.0,
            tolerance: f64::from(2.0 * epsilon / shrink),
        };
        match arithmetic {
            // Doubles come back as floats.
            Arithmetic::Fp32 | Arithmetic::Fp64 => real(1.0 / 16_384.0, f32::EPSILON),
            Arithmetic::Fp16 => real(1.0 / 16.0, 1.0 / 1024.0),
            Arithmetic::Int32 => Self::Square,
            Arithmetic::Int8Dot => Self::Dot { a: fastrand::u32(..) },
        }
    }

    pub fn arguments(self) -> [Argument<'static>; 2] {
        match self {
            Self::Real { a, b, .. } => [a, b].map(Argument::Float),
            Self::Square => [0, 0].map(Argument::Uint),
            Self::Dot { a } => [a, 0].map(Argument::Uint),
        }
    }

    /// Checks word `index` of the output, which is one lane of one work-item.
    pub fn check(self, variant: Variant, index: usize, steps: usize, found: u32) -> Result<()> {
        let (item, lane) = (index / variant.width, index % variant.width);
        let seed = |chain| random_data::BLOCK[(item % SEED_PERIOD + chain) * variant.width + lane];
        let seeds: Vec<_> = (0..variant.chains).map(seed).collect();
        match self {
            Self::Real { a, b, tolerance } => {
                let (a, b) = (f64::from(a), f64::from(b));
                let (fixed_point, remaining) = (b / (1.0 - a), a.powi(steps as i32));
                let start = |seed: &u32| f64::from(seed & 1023) / 1024.0;
                let end = |seed| fixed_point + (start(seed) - fixed_point) * remaining;
                let (expected, found) = (seeds.iter().map(end).sum::<f64>(), f32::from_bits(found));
                if (f64::from(found) - expected).abs() <= tolerance * seeds.len() as f64 {
                    return Ok(());
                }
                let (found, expected) = (format!("{found:.4}"), format!("{expected:.4}"));
                Err(Error::WrongResult { found, expected })
            }
            Self::Square => expect_word(found, run(seeds, steps, |x| x.wrapping_mul(x))),
            Self::Dot { a } => {
                let product = |x: u32, shift: u32| (x >> shift & 255) * (a >> shift & 255);
                let dot = |x| product(x, 0) + product(x, 8) + product(x, 16) + product(x, 24);
                expect_word(found, run(seeds, steps, dot))
            }
        }
    }
}

/// The sum of the chains, after each has become `of(itself) + the next` so many times.
fn run(mut chains: Vec<u32>, steps: usize, of: impl Fn(u32) -> u32) -> u32 {
    let count = chains.len();
    for _ in 0..steps {
        for this in 0..count {
            let next = if this + 1 == count { 0 } else { this + 1 };
            chains[this] = of(chains[this]).wrapping_add(chains[next]);
        }
    }
    chains.into_iter().fold(0, u32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARIANT: Variant = Variant { width: 1, chains: 4 };

    /// What a device would give, with or without fused multiply-adds.
    fn fp32(recurrence: Recurrence, item: usize, steps: usize, is_fused: bool) -> u32 {
        let Recurrence::Real { a, b, .. } = recurrence else { unreachable!() };
        let step = |x: f32, _| if is_fused { x.mul_add(a, b) } else { x * a + b };
        let chain = |seed: &u32| (0..steps).fold((seed & 1023) as f32 / 1024.0, step);
        random_data::BLOCK[item..item + VARIANT.chains].iter().map(chain).sum::<f32>().to_bits()
    }

    #[test]
    fn rounding_passes_and_skipping_half_the_steps_does_not() {
        fastrand::seed(6);
        for item in 0..20 {
            let recurrence = Recurrence::random(Arithmetic::Fp32);
            for steps in [64, 4096, 1 << 17] {
                let found = fp32(recurrence, item, steps, item % 2 == 0);
                recurrence.check(VARIANT, item, steps, found).unwrap();
            }
            let halved = fp32(recurrence, item, 2048, true);
            assert!(recurrence.check(VARIANT, item, 4096, halved).is_err());
            assert!(recurrence.check(VARIANT, item, 4096, f32::NAN.to_bits()).is_err());
        }
    }
}
