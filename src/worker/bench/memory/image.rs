//! Bandwidth of image reads.

use super::working_set::{self, WorkingSet};
use crate::units;
use crate::worker::bench::harness::Harness;
use crate::worker::bench::job::Measurement;
use crate::worker::bench::spot_checks::{OnDevice, SpotChecks};
use crate::worker::bench::{Error, Result, fixture, tuning};
use crate::worker::driver::{Argument, DeviceArray, Image, NdRange, WORD};

/// As in `image.cl`.
const ROWS_PER_ITEM: usize = 16;
/// A CPU reads images far slower than its memory, so its caches hardly matter.
const CPU_IMAGE_BYTES: usize = 128 << 20;
const PIXEL_BYTES: usize = Image::PIXEL_WORDS * WORD;

pub fn read(harness: &Harness, working_set: &WorkingSet) -> Result<Measurement> {
    let (fixture, limits) = (harness.fixture, harness.limits());
    let [widest, highest] = limits
        .max_image
        .filter(|sides| limits.version >= (1, 2) && sides.iter().all(|&side| side >= ROWS_PER_ITEM))
        .ok_or(Error::Unsupported("images as OpenCL 1.2 has them"))?;
    let most = if limits.is_cpu { CPU_IMAGE_BYTES } else { usize::MAX };
    let pixels = working_set.bytes.min(most) / PIXEL_BYTES;
    let width = 1 << pixels.isqrt().min(widest).ilog2();
    let height = 1 << (pixels / width).min(highest).ilog2();

    let program = fixture::build(fixture.session(), include_str!("../../../../kernels/image.cl"))?;
    let kernel = program.kernel("read_image")?;
    let seed = working_set.prepare(harness, width * height * PIXEL_BYTES)?;
    let image = Image::new(&fixture.queue, &working_set.data, width, height)?;
    let sums = DeviceArray::fixed(fixture.session(), "sums", width * height / ROWS_PER_ITEM)?;
    kernel.bind(&[
        Argument::Image(&image),
        Argument::Array(&sums),
        Argument::Uint(width as u32),
    ])?;

    let whole = tuning::range(&kernel, sums.len(), if fixture.is_simulator { 2 } else { 128 });
    let groups = harness.calibrate(working_set::LONGEST_PASS, whole.groups, |groups| {
        fixture.queue.launch(&kernel, NdRange { groups, ..whole })?;
        Ok(fixture.queue.finish()?)
    })?;
    let range = NdRange { groups, ..whole };
    let column_sum = |item: usize| {
        let pixels = (0..ROWS_PER_ITEM)
            .map(|row| (item / width * ROWS_PER_ITEM + row) * width + item % width);
        let words =
            pixels.flat_map(|pixel| pixel * Image::PIXEL_WORDS..(pixel + 1) * Image::PIXEL_WORDS);
        words.map(|index| working_set::pattern_word(index, seed)).fold(0, u32::wrapping_add)
    };
    let measurement = SpotChecks::computed(range.items(), column_sum)
        .verify_after(OnDevice(&fixture.queue, &sums), || {
            harness.time_launches(harness.single_rule(), &kernel, range)
        })?;
    let bytes = range.items() * ROWS_PER_ITEM * PIXEL_BYTES;
    Ok(measurement
        .with_amount(bytes)
        .with_note(format!("over {}", units::bytes(bytes as u64)))
        .unreliable_if(working_set::cache_warning(harness, bytes).filter(|_| bytes < most)))
}
