//! The rates of single units of a device, which replay's verdict compares a kernel's counts with.

use cl3::memory::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_R, CL_UNSIGNED_INT8};

use super::error::{Error, Result, expect_word};
use super::harness::Harness;
use super::measurement::Measurement;
use super::spot_checks::{OnDevice, SpotChecks};
use super::tuning::{self, LaunchSize};
use super::{fixture, random_data};
use crate::capture;
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::worker::driver::{Argument, DeviceArray, Image, Kernel, WORD};

const LAUNCH_TIME: Nanos = 3 * MILLISECOND;
/// 1 MiB, which fits a GPU's second-level cache and spreads over all its slices.
const CACHED_WORDS: usize = 1 << 18;
const CACHE_LINE_WORDS: usize = 32;
// These are as in `unit_rates.cl`.
const STEPS_PER_ROUND: usize = 8;
const ATOMIC_INCREMENT: usize = 3;
const COSINES_PER_STEP: usize = 2;
const IMAGE_EDGE: usize = 64;
const IMAGE_COLUMNS: usize = 32;
/// The number that is its own cosine.
const DOTTIE_NUMBER: f32 = 0.739_085;
/// The accuracy of `native_cos` is the vendor's choice, and the first steps start off the mark.
const COSINE_TOLERANCE: f32 = 0.02;

/// A kernel with its arguments set, and as much work as takes [`LAUNCH_TIME`].
struct Launch<'a> {
    harness: &'a Harness<'a>,
    kernel: Kernel,
    words: DeviceArray<'static>,
    size: LaunchSize,
}

impl<'a> Launch<'a> {
    fn new(harness: &'a Harness, name: &str, len: usize, more: &[Argument]) -> Result<Self> {
        let context = harness.fixture.context();
        let program = fixture::build(context, include_str!("../../../kernels/unit_rates.cl"), "")?;
        let (kernel, len) = (program.kernel(name)?, len.min(harness.largest_buffer / WORD));
        let words = DeviceArray::fixed(context, "benchmark results", len)?;
        let group_size = tuning::group_sizes(harness)[0];
        let most = tuning::range(&kernel, tuning::items_to_fill(harness), group_size);
        let size = LaunchSize::calibrate(harness, &kernel, most, LAUNCH_TIME, |rounds| {
            let [mask, rounds] = [len as u32 - 1, rounds].map(Argument::Uint);
            Ok(kernel.bind(&[&[Argument::Array(&words), mask, rounds], more].concat())?)
        })?;
        Ok(Self { harness, kernel, words, size })
    }

    fn steps(&self) -> usize {
        self.size.rounds as usize * STEPS_PER_ROUND
    }

    /// The index of a word that some work-item starts at.
    fn random_index(&self) -> usize {
        fastrand::usize(..self.size.range.items().min(self.words.len()))
    }

    /// Sets the word to 0, runs the kernel once, and reads the word.
    fn result_at(&self, index: usize) -> Result<u32> {
        let queue = &self.harness.fixture.queue;
        queue.write(&self.words, index, &[0])?;
        queue.launch_and_finish(&self.kernel, self.size.range)?;
        Ok(queue.word(&self.words, index)?)
    }

    fn time(&self, amount_per_step: usize) -> Result<Measurement> {
        let (harness, range) = (self.harness, self.size.range);
        let measurement = harness.time_launches(harness.single_rule(), &self.kernel, range)?;
        Ok(measurement.with_amount(range.items() * self.steps() * amount_per_step))
    }

    fn time_expecting(&self, checks: &SpotChecks, amount_per_step: usize) -> Result<Measurement> {
        let output = OnDevice(&self.harness.fixture.queue, &self.words);
        checks.verify_after(output, || self.time(amount_per_step))
    }
}

pub fn cached_writes(harness: &Harness) -> Result<Measurement> {
    let seed = fastrand::u32(..);
    let launch = Launch::new(harness, "write_cached", CACHED_WORDS, &[Argument::Uint(seed)])?;
    let index = launch.random_index();
    launch.time_expecting(&SpotChecks::at(index, index as u32 ^ seed), WORD)
}

pub fn spread_atomics(harness: &Harness) -> Result<Measurement> {
    atomics(harness, CACHED_WORDS)
}

pub fn contended_atomics(harness: &Harness) -> Result<Measurement> {
    atomics(harness, CACHE_LINE_WORDS)
}

fn atomics(harness: &Harness, len: usize) -> Result<Measurement> {
    let launch = Launch::new(harness, "atomic_global", len, &[])?;
    let index = launch.random_index();
    let adders = (launch.size.range.items() - index).div_ceil(launch.words.len());
    expect_word(launch.result_at(index)?, (adders * launch.steps() * ATOMIC_INCREMENT) as u32)?;
    launch.time(1)
}

pub fn special_functions(harness: &Harness) -> Result<Measurement> {
    let launch = Launch::new(harness, "special", CACHED_WORDS, &[])?;
    let found = f32::from_bits(launch.result_at(launch.random_index())?);
    let expected = (launch.steps() * COSINES_PER_STEP) as f32 * DOTTIE_NUMBER;
    if (found / expected - 1.0).abs() <= COSINE_TOLERANCE {
        return launch.time(COSINES_PER_STEP);
    }
    Err(Error::WrongResult { found: format!("{found:.2}"), expected: format!("{expected:.2}") })
}

pub fn cached_pixels(harness: &Harness) -> Result<Measurement> {
    let (fixture, limits) = (harness.fixture, harness.limits());
    if limits.max_image.is_none() || limits.version < (1, 2) {
        return Err(Error::Unsupported("OpenCL 1.2 images"));
    }
    let shape = capture::Image {
        object_type: CL_MEM_OBJECT_IMAGE2D,
        channel_order: CL_R,
        channel_type: CL_UNSIGNED_INT8,
        pixel_bytes: 1,
        width: IMAGE_EDGE as u64,
        height: IMAGE_EDGE as u64,
        depth: 1,
        array_size: 1,
    };
    let image = Image::new(fixture.context(), CL_MEM_READ_ONLY, &shape, None)?;
    let pixels: &[u8] = bytemuck::cast_slice(&random_data::BLOCK[..IMAGE_EDGE * IMAGE_EDGE / WORD]);
    image.write(&fixture.queue, pixels)?;
    let launch =
        Launch::new(harness, "image_cached", CACHED_WORDS, &[Argument::Memory(&image.object)])?;
    let index = launch.random_index();
    let red = |step: usize| {
        let (round, column) =
            (step / STEPS_PER_ROUND, index % IMAGE_COLUMNS + step % STEPS_PER_ROUND);
        u32::from(pixels[round % IMAGE_EDGE * IMAGE_EDGE + column])
    };
    launch.time_expecting(&SpotChecks::at(index, (0..launch.steps()).map(red).sum()), 1)
}
