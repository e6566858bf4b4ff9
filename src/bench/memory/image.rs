//! Bandwidth of image reads.

use super::field::{self, Field};
use crate::bench::job::Figure;
use crate::bench::marks::{Marks, OnDevice};
use crate::bench::meter::Meter;
use crate::bench::{Error, Result, rig, tuning};
use crate::opencl::session::{Argument, DeviceArray, Image, Range, WORD};
use crate::units;

/// As in `image.cl`.
const ROWS_PER_ITEM: usize = 16;
/// A CPU reads images far slower than its memory, so its caches hardly matter.
const CPU_IMAGE_BYTES: usize = 128 << 20;
const PIXEL_BYTES: usize = Image::PIXEL_WORDS * WORD;

pub fn read(meter: &Meter, field: &Field) -> Result<Figure> {
    let (rig, limits) = (meter.rig, meter.limits());
    let [widest, highest] = limits
        .max_image
        .filter(|sides| limits.version >= (1, 2) && sides.iter().all(|&side| side >= ROWS_PER_ITEM))
        .ok_or(Error::Unsupported("images as OpenCL 1.2 has them"))?;
    let most = if limits.is_cpu { CPU_IMAGE_BYTES } else { usize::MAX };
    let pixels = field.working_set.min(most) / PIXEL_BYTES;
    let width = 1 << pixels.isqrt().min(widest).ilog2();
    let height = 1 << (pixels / width).min(highest).ilog2();

    let program = rig::build(rig.session(), include_str!("../../../kernels/image.cl"))?;
    let kernel = program.kernel("read_image")?;
    let seed = field.prepare(meter, width * height * PIXEL_BYTES)?;
    let image = Image::new(&rig.queue, &field.data, width, height)?;
    let sums = DeviceArray::fixed(rig.session(), "sums", width * height / ROWS_PER_ITEM)?;
    kernel.bind(&[
        Argument::Image(&image),
        Argument::Array(&sums),
        Argument::Uint(width as u32),
    ])?;

    let whole = tuning::range(&kernel, sums.len(), if rig.is_slow { 2 } else { 128 });
    let groups = meter.fit(field::LONGEST_PASS, whole.groups, |groups| {
        rig.queue.launch(&kernel, Range { groups, ..whole })?;
        Ok(rig.queue.finish()?)
    })?;
    let range = Range { groups, ..whole };
    let column_sum = |item: usize| {
        let pixels = (0..ROWS_PER_ITEM)
            .map(|row| (item / width * ROWS_PER_ITEM + row) * width + item % width);
        let words =
            pixels.flat_map(|pixel| pixel * Image::PIXEL_WORDS..(pixel + 1) * Image::PIXEL_WORDS);
        words.map(|index| field::pattern_word(index, seed)).fold(0, u32::wrapping_add)
    };
    let figure = Marks::computed(range.items(), column_sum)
        .around(OnDevice(&rig.queue, &sums), || meter.launches(meter.ordinary(), &kernel, range))?;
    let bytes = range.items() * ROWS_PER_ITEM * PIXEL_BYTES;
    Ok(figure
        .of(bytes)
        .noting(format!("over {}", units::bytes(bytes as u64)))
        .doubting(field::cache_doubt(meter, bytes).filter(|_| bytes < most)))
}
