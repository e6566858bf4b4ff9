//! Bandwidth of image reads.

use cl3::memory::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_RGBA, CL_UNSIGNED_INT32};

use super::working_set::{self, WorkingSet};
use crate::worker::bench::error::{Error, Result};
use crate::worker::bench::harness::Harness;
use crate::worker::bench::measurement::Measurement;
use crate::worker::bench::spot_checks::{OnDevice, SpotChecks};
use crate::worker::bench::{fixture, tuning};
use crate::worker::driver::{Argument, DeviceArray, Image, NdRange, WORD};
use crate::{capture, units};

/// As in `image.cl`.
const ROWS_PER_ITEM: usize = 16;
/// A CPU reads images far slower than its memory, so its caches hardly matter.
const CPU_IMAGE_BYTES: usize = 128 << 20;
const PIXEL_WORDS: usize = 4;
const PIXEL_BYTES: usize = PIXEL_WORDS * WORD;

pub fn read(harness: &Harness, working_set: &WorkingSet) -> Result<Measurement> {
    let (fixture, limits) = (harness.fixture, harness.limits());
    let [widest, highest] = limits
        .max_image
        .filter(|sides| limits.version >= (1, 2) && sides.iter().all(|&side| side >= ROWS_PER_ITEM))
        .ok_or(Error::Unsupported("OpenCL 1.2 images"))?;
    let most = if limits.is_cpu { CPU_IMAGE_BYTES } else { usize::MAX };
    let pixels = working_set.bytes.min(most) / PIXEL_BYTES;
    let width = 1 << pixels.isqrt().min(widest).ilog2();
    let height = 1 << (pixels / width).min(highest).ilog2();

    let program =
        fixture::build(fixture.context(), include_str!("../../../../kernels/image.cl"), "")?;
    let kernel = program.kernel("read_image")?;
    let seed = working_set.prepare(harness, width * height * PIXEL_BYTES)?;
    let shape = capture::Image {
        object_type: CL_MEM_OBJECT_IMAGE2D,
        channel_order: CL_RGBA,
        channel_type: CL_UNSIGNED_INT32,
        pixel_bytes: PIXEL_BYTES as u32,
        width: width as u64,
        height: height as u64,
        depth: 1,
        array_size: 1,
    };
    let image = Image::new(fixture.context(), CL_MEM_READ_ONLY, &shape, None)?;
    image.copy_from_array(&fixture.queue, &working_set.data)?;
    fixture.queue.finish()?;
    let sums = DeviceArray::fixed(fixture.context(), "sums", width * height / ROWS_PER_ITEM)?;
    kernel.bind(&[
        Argument::Memory(&image.object),
        Argument::Array(&sums),
        Argument::Uint(width as u32),
    ])?;

    let whole = tuning::range(&kernel, sums.len(), if fixture.is_simulator { 2 } else { 128 });
    let groups = harness.calibrate(working_set::LONGEST_PASS, whole.groups, |groups| {
        Ok(fixture.queue.launch_and_finish(&kernel, NdRange { groups, ..whole })?)
    })?;
    let range = NdRange { groups, ..whole };
    let column_sum = |item: usize| {
        let pixels = (0..ROWS_PER_ITEM)
            .map(|row| (item / width * ROWS_PER_ITEM + row) * width + item % width);
        let words = pixels.flat_map(|pixel| pixel * PIXEL_WORDS..(pixel + 1) * PIXEL_WORDS);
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
