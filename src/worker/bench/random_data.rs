//! Random data, which no driver can compress or skip.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use crate::worker::driver::{DeviceArray, Queue, Result};

/// Larger buffers repeat a block of this many words. Generating every word would take longer than
/// the transfers being measured.
const BLOCK_WORDS: usize = 1 << 18;
/// Page faults are most of the cost of filling new memory, and they scale over threads.
const MAX_THREADS: usize = 8;

pub static BLOCK: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut block = vec![0; BLOCK_WORDS];
    fastrand::fill(bytemuck::cast_slice_mut(&mut block));
    block
});

pub fn fill(words: &mut [u32]) {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let share = words.len().div_ceil(threads).max(BLOCK_WORDS);
    thread::scope(|scope| {
        for part in words.chunks_mut(share) {
            scope.spawn(|| {
                for block in part.chunks_mut(BLOCK_WORDS) {
                    block.copy_from_slice(&BLOCK[..block.len()]);
                }
            });
        }
    });
}

/// Grows the array to at least `len` words.
pub fn append(queue: &Queue, array: &mut DeviceArray, len: usize) -> Result<()> {
    array.reserve(queue, len)?;
    while array.len() < len {
        array.extend(queue, &BLOCK[..BLOCK_WORDS.min(len - array.len())])?;
    }
    Ok(())
}
