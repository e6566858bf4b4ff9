//! Bandwidth of local memory.

use crate::bench::job::Figure;
use crate::bench::marks::{Marks, OnDevice};
use crate::bench::meter::Meter;
use crate::bench::rig::{self, STEPS_PER_ROUND};
use crate::bench::tuning::{self, Load};
use crate::bench::{Error, Result, noise};
use crate::opencl::session::{Argument, DeviceArray, WORD};

/// As in `local.cl`.
const TILE_WORDS: usize = 2048;
const STRIDE: usize = 8;

pub fn read(meter: &Meter) -> Result<Figure> {
    let rig = meter.rig;
    if meter.limits().local_memory < TILE_WORDS * WORD {
        return Err(Error::Unsupported("8 KiB of local memory"));
    }
    let program = rig::build(rig.session(), include_str!("../../../kernels/local.cl"))?;
    let items = tuning::items_to_fill(meter).min(meter.largest_buffer / WORD);
    let sums = DeviceArray::fixed(rig.session(), "sums", items)?;
    tuning::best(meter, &[2, 4, 8, 16], |width: usize, group_size, care| {
        let kernel = program.kernel(&format!("local_{width}"))?;
        let most = tuning::range(&kernel, items, group_size);
        let Load { range, rounds } = Load::fit(meter, &kernel, most, care.launch_time, |rounds| {
            let (sums, seeds) = (Argument::Array(&sums), Argument::Array(&rig.seeds));
            Ok(kernel.bind(&[
                sums,
                seeds,
                Argument::Uint(STRIDE as u32),
                Argument::Uint(rounds),
            ])?)
        })?;
        let reads = (rounds * STEPS_PER_ROUND) as usize;
        let item = fastrand::usize(..range.items());
        let figure = Marks::at(item, sum(item, width, reads))
            .around(OnDevice(&rig.queue, &sums), || meter.launches(care.effort, &kernel, range))?;
        let note = format!("uint{width}, in groups of {}", range.group_size);
        Ok(figure.of(range.items() * reads * width * WORD).noting(note))
    })
}

fn sum(item: usize, width: usize, reads: usize) -> u32 {
    let starts = TILE_WORDS / width / 2;
    let vector = |read: usize| (item + read / 8 * STRIDE) % starts + read % 8 * (starts / 8);
    let words = (0..reads).flat_map(|read| &noise::BLOCK[vector(read) * width..][..width]);
    words.fold(0, |sum, &word| sum.wrapping_add(word))
}
