//! A kernel that takes as long as it is told to.

use super::error::{Result, expect_word};
use crate::worker::driver::{Argument, DeviceArray, Kernel, Queue};

/// llvmpipe ends any loop after 65,535 iterations, without an error.
pub const MAX_ROUNDS: u32 = 1 << 15;
/// `TIMES_64` in the kernels.
pub const STEPS_PER_ROUND: u32 = 64;

/// The `spin` kernel and the word that it repeatedly hashes.
pub struct SpinKernel {
    pub kernel: Kernel,
    pub state: DeviceArray<'static>,
}

impl SpinKernel {
    pub fn bind(&self, rounds: u32) -> Result<()> {
        Ok(self.kernel.bind(&[Argument::Array(&self.state), Argument::Uint(rounds)])?)
    }

    /// Checks that `launches` runs the kernel `count` times, each after the one before.
    pub fn check(
        &self,
        queue: &Queue,
        count: usize,
        launches: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let start = fastrand::u32(..);
        queue.write(&self.state, 0, &[start])?;
        queue.finish()?;
        launches()?;
        let hash = |x: u32, _| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1);
        let expected = (0..count * STEPS_PER_ROUND as usize).fold(start, hash);
        expect_word(queue.word(&self.state, 0)?, expected)
    }
}
