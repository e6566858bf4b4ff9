//! A large array of known contents, and the walks that `memory.cl` takes through it.

use std::cell::Cell;

use crate::bench::job::Figure;
use crate::bench::marks::{Marks, OnDevice};
use crate::bench::meter::Meter;
use crate::bench::samples::Effort;
use crate::bench::{Result, rig, tuning};
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::opencl::session::{Argument, Built, DeviceArray, Kernel, Program, Range, WORD};
use crate::units;

/// The longest that one launch over the working set should take.
pub const LONGEST_PASS: Nanos = 150 * MILLISECOND;
const SMALLEST_BYTES: usize = 32 << 10;
/// GPU drivers report a first-level cache, or none.
const LEAST_ASSUMED_CACHE: usize = 32 << 20;
/// As in `READ`.
const FOUND_WORDS: usize = 1024;
/// `pattern4`'s multipliers. Their sum is odd, so that a sum of words loses no bit.
const LANES: [u32; 4] = [1, 0x85eb_ca6b, 0xc2b2_ae35, 0x27d4_eb2e];

pub struct Field {
    pub program: Program<Built>,
    pub data: DeviceArray<'static>,
    /// Where a reading kernel says that a work-item had the wanted sum.
    found: DeviceArray<'static>,
    /// The part of `data` that a pass gets through in [`LONGEST_PASS`].
    pub working_set: usize,
    /// The seed of the pattern in `data`, and how many bytes hold it.
    pattern: Cell<(u32, usize)>,
}

/// The arguments that lay out a walk. They count vectors of `width` words.
#[derive(Clone, Copy)]
pub struct Walk {
    pub range: Range,
    pub width: usize,
    pub region: usize,
    /// A power of two, after which a work-item wraps round.
    pub period: usize,
    pub stride: usize,
    pub rounds: usize,
    /// 8 or 64, as the kernel is unrolled.
    pub steps_per_round: usize,
}

/// How a pass deals memory out to the work-items.
#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    /// Vectors for each work-item.
    pub steps: usize,
}

impl Shape {
    /// A GPU's work-items read side by side, and a CPU's each stream through a long stretch.
    pub fn candidates(meter: &Meter) -> Vec<Self> {
        let shapes: &[_] = match (meter.rig.is_slow, meter.limits().is_cpu) {
            (true, _) => &[(4, 16), (8, 16), (16, 16)],
            (_, true) => &[(16, 4096), (8, 8192)],
            (_, false) => &[(4, 32), (4, 8), (4, 16), (4, 64), (8, 16)],
        };
        shapes.iter().map(|&(width, steps)| Self { width, steps }).collect()
    }
}

impl Walk {
    /// Visits each of the first `bytes` once.
    pub fn pass(kernel: &Kernel, shape: Shape, group_size: usize, bytes: usize) -> Self {
        let vectors = bytes / WORD / shape.width;
        let steps = shape.steps.min(vectors);
        let range = tuning::range(kernel, vectors / steps, group_size);
        let (region, stride) = (range.group_size * steps, range.group_size);
        let (width, rounds) = (shape.width, steps / 8);
        Self { range, width, region, period: region, stride, rounds, steps_per_round: 8 }
    }

    pub fn bytes(self) -> usize {
        self.range.items() * self.rounds * self.steps_per_round * self.width * WORD
    }

    fn layout(self) -> [Argument<'static>; 4] {
        [self.region, self.period - 1, self.stride, self.rounds]
            .map(|number| Argument::Uint(number as u32))
    }

    pub fn bind(self, kernel: &Kernel, first: Argument, second: Argument) -> Result<()> {
        Ok(kernel.bind(&[&[first, second][..], &self.layout()].concat())?)
    }

    /// What work-item `item` adds up in the pattern of `seed`.
    fn sum(self, item: usize, seed: u32) -> u32 {
        let (base, quads) = (item / self.range.group_size * self.region, self.width / 4);
        let mut sum = 0_u32;
        for step in 0..self.rounds * self.steps_per_round {
            let vector = base + ((item + step * self.stride) & (self.period - 1));
            for quad in vector * quads..(vector + 1) * quads {
                sum = sum.wrapping_add(first_word(quad, seed));
            }
        }
        folded(sum)
    }
}

fn first_word(quad: usize, seed: u32) -> u32 {
    let x = (quad as u32).wrapping_add(seed).wrapping_mul(0x9e37_79b1);
    x ^ x >> 15
}

/// The sum of all four words of some quads, from the sum of their first words.
fn folded(first_words: u32) -> u32 {
    first_words.wrapping_mul(LANES.into_iter().fold(0, u32::wrapping_add))
}

pub fn pattern_word(index: usize, seed: u32) -> u32 {
    first_word(index / 4, seed).wrapping_mul(LANES[index % 4])
}

pub fn largest_bytes(meter: &Meter) -> usize {
    match (meter.rig.is_slow, meter.limits().is_cpu) {
        (true, _) => SMALLEST_BYTES,
        (_, true) => meter.largest_buffer.min(4 * beyond_caches(meter)),
        (_, false) => meter.largest_buffer,
    }
}

impl Field {
    pub fn new(meter: &Meter) -> Result<Self> {
        let (session, largest) = (meter.rig.session(), largest_bytes(meter));
        let mut field = Self {
            program: rig::build(session, include_str!("../../../kernels/memory.cl"))?,
            data: meter.large_array(largest / WORD)?,
            found: DeviceArray::fixed(session, "sums", FOUND_WORDS)?,
            working_set: 0,
            pattern: Cell::new((0, 0)),
        };
        let fitting = meter.fit(LONGEST_PASS, largest / SMALLEST_BYTES, |times| {
            field.spoil();
            field.prepare(meter, times * SMALLEST_BYTES).map(drop)
        })?;
        field.working_set = fitting * SMALLEST_BYTES;
        Ok(field)
    }

    /// Makes sure that the first `bytes` hold a pattern, and returns its seed.
    pub fn prepare(&self, meter: &Meter, bytes: usize) -> Result<u32> {
        if self.pattern.get().1 < bytes {
            let bytes = bytes.next_power_of_two().max(SMALLEST_BYTES);
            let (shape, seed) = (Shape::candidates(meter)[0], fastrand::u32(..));
            let kernel = self.program.kernel(&format!("write_{}", shape.width))?;
            let walk = Walk::pass(&kernel, shape, tuning::group_sizes(meter)[0], bytes);
            walk.bind(&kernel, Argument::Array(&self.data), Argument::Uint(seed))?;
            meter.rig.queue.launch(&kernel, walk.range)?;
            meter.rig.queue.finish()?;
            self.pattern.set((seed, bytes));
        }
        Ok(self.pattern.get().0)
    }

    /// Call it before writing anything else into the data.
    pub fn spoil(&self) {
        self.pattern.set((0, 0));
    }

    pub fn bind_reading(&self, kernel: &Kernel, walk: Walk, wanted: u32) -> Result<()> {
        let arrays = [&self.data, &self.found].map(Argument::Array);
        Ok(kernel.bind(&[&arrays[..], &walk.layout(), &[Argument::Uint(wanted)]].concat())?)
    }

    /// Times a reading kernel over the pattern of `seed`, and checks one work-item's sum.
    pub fn time_reading(
        &self,
        meter: &Meter,
        effort: Effort,
        (kernel, walk): (&Kernel, Walk),
        seed: u32,
    ) -> Result<Figure> {
        let item = fastrand::usize(..walk.range.items());
        let wanted = walk.sum(item, seed);
        self.bind_reading(kernel, walk, wanted)?;
        let figure = Marks::at(item % FOUND_WORDS, wanted)
            .around(OnDevice(&meter.rig.queue, &self.found), || {
                meter.launches(effort, kernel, walk.range)
            })?;
        Ok(figure.of(walk.bytes()))
    }
}

/// The smallest working set of which the caches hold little.
pub fn beyond_caches(meter: &Meter) -> usize {
    (4 * meter.limits().cache.max(LEAST_ASSUMED_CACHE)).min(1 << 30).next_power_of_two()
}

/// Why a figure over so few bytes may be a cache's, if it may.
pub fn cache_doubt(meter: &Meter, bytes: usize) -> Option<String> {
    let size = units::bytes(bytes as u64);
    (bytes < beyond_caches(meter))
        .then(|| format!("caches may hold much of a working set of {size}"))
}
