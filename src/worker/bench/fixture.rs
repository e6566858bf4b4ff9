//! The queue, kernels and buffers that all benchmarks on one device share.

use std::ffi::CStr;
use std::rc::Rc;

use super::{Result, expect_word, random_data, timer};
use crate::model::EMPTY_KERNEL;
use crate::worker::driver::{
    Argument, Built, ClKernel, ClProgram, ClQueue, ClSession, DeviceArray, QueueOrder,
};

/// llvmpipe ends any loop after 65,535 iterations, without an error.
pub const MAX_ROUNDS: u32 = 1 << 15;
/// `TIMES_64` in the kernels.
pub const STEPS_PER_ROUND: u32 = 64;
/// Covers the largest table that a kernel takes from the seeds.
const SEED_WORDS: usize = 1 << 13;

pub struct Fixture {
    pub queue: ClQueue,
    pub launch_program: ClProgram<Built>,
    pub empty: Rc<ClKernel>,
    pub spin: SpinKernel,
    /// The first words of [`random_data::BLOCK`].
    pub seeds: DeviceArray<'static>,
    pub timer_fault: Option<String>,
    /// The device is as slow as a simulator, so every size is reduced.
    pub is_simulator: bool,
    pub has_trailing_kernel: bool,
}

/// The `spin` kernel and the word that it repeatedly hashes.
pub struct SpinKernel {
    pub kernel: ClKernel,
    pub state: DeviceArray<'static>,
}

impl Fixture {
    pub fn new(session: &ClSession, has_trailing_kernel: bool) -> Result<Self> {
        let launch_program = build(session, include_str!("../../../kernels/launch.cl"))?;
        let empty = Rc::new(launch_program.kernel(EMPTY_KERNEL)?);
        let queue = ClQueue::new(
            session,
            QueueOrder::InOrder,
            has_trailing_kernel.then(|| Rc::clone(&empty)),
        )?;
        let state = DeviceArray::fixed(session, "launch results", 1)?;
        queue.write(&state, 0, &[fastrand::u32(..)])?;
        let spin = SpinKernel { kernel: launch_program.kernel("spin")?, state };
        let mut seeds = DeviceArray::new("random seeds");
        random_data::append(&queue, &mut seeds, SEED_WORDS)?;

        let timer::TimerCheck { fault: timer_fault, is_simulator } = timer::check(&queue, &spin)?;
        if timer_fault.is_none() {
            session.trust_timer();
        }
        Ok(Self {
            queue,
            launch_program,
            empty,
            spin,
            seeds,
            timer_fault,
            is_simulator,
            has_trailing_kernel,
        })
    }

    pub fn session(&self) -> &ClSession {
        self.queue.session()
    }

    pub fn new_queue(&self, order: QueueOrder, has_trailing_kernel: bool) -> Result<ClQueue> {
        Ok(ClQueue::new(
            self.session(),
            order,
            has_trailing_kernel.then(|| Rc::clone(&self.empty)),
        )?)
    }

    pub fn word(&self, array: &DeviceArray, index: usize) -> Result<u32> {
        Ok(self.queue.fetch(array, index, 1)?[0])
    }
}

impl SpinKernel {
    pub fn bind(&self, rounds: u32) -> Result<()> {
        Ok(self.kernel.bind(&[Argument::Array(&self.state), Argument::Uint(rounds)])?)
    }

    /// Checks that `launches` runs the kernel `count` times, each after the one before.
    pub fn check(
        &self,
        fixture: &Fixture,
        count: usize,
        launches: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let start = fastrand::u32(..);
        fixture.queue.write(&self.state, 0, &[start])?;
        fixture.queue.finish()?;
        launches()?;
        let hash = |x: u32, _| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1);
        let expected = (0..count * STEPS_PER_ROUND as usize).fold(start, hash);
        expect_word(fixture.word(&self.state, 0)?, expected)
    }
}

pub fn build(session: &ClSession, source: &str) -> Result<ClProgram<Built>> {
    build_with_options(session, source, c"")
}

pub fn build_with_options(
    session: &ClSession,
    source: &str,
    options: &'static CStr,
) -> Result<ClProgram<Built>> {
    let source = format!("{}\n{source}", include_str!("../../../kernels/common.cl"));
    Ok(ClProgram::new(session, source)?.with_options(options).build()?)
}
