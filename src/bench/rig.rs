//! What stays on a device between benchmarks.

use std::rc::Rc;

use super::{Result, expect_word, noise, timer};
use crate::model::EMPTY_KERNEL;
use crate::opencl::session::{
    Argument, Built, DeviceArray, Kernel, Order, Program, Queue, Session,
};

/// llvmpipe ends any loop after 65,535 turns, without an error.
pub const MOST_ROUNDS: u32 = 1 << 15;
/// `TIMES_64` in the kernels.
pub const STEPS_PER_ROUND: u32 = 64;
/// Covers the largest table that a kernel takes from the seeds.
const SEED_WORDS: usize = 1 << 13;

pub struct Rig {
    pub queue: Queue,
    pub launch_program: Program<Built>,
    pub empty: Rc<Kernel>,
    pub probe: Probe,
    /// The first words of [`noise::BLOCK`].
    pub seeds: DeviceArray<'static>,
    pub timer_fault: Option<String>,
    /// A simulator, for which every size shrinks.
    pub is_slow: bool,
    pub has_trailer: bool,
}

/// The `spin` kernel and the word that it stirs.
pub struct Probe {
    pub kernel: Kernel,
    pub state: DeviceArray<'static>,
}

impl Rig {
    pub fn new(session: &Session, has_trailer: bool) -> Result<Self> {
        let launch_program = build(session, include_str!("../../kernels/launch.cl"))?;
        let empty = Rc::new(launch_program.kernel(EMPTY_KERNEL)?);
        let queue = Queue::new(session, Order::InOrder, has_trailer.then(|| Rc::clone(&empty)))?;
        let state = DeviceArray::fixed(session, "launch results", 1)?;
        queue.write(&state, 0, &[fastrand::u32(..)])?;
        let probe = Probe { kernel: launch_program.kernel("spin")?, state };
        let mut seeds = DeviceArray::new("random seeds");
        noise::append(&queue, &mut seeds, SEED_WORDS)?;

        let timer::Verdict { fault: timer_fault, is_slow } = timer::examine(&queue, &probe)?;
        if timer_fault.is_none() {
            session.trust_timer();
        }
        Ok(Self { queue, launch_program, empty, probe, seeds, timer_fault, is_slow, has_trailer })
    }

    pub fn session(&self) -> &Session {
        self.queue.session()
    }

    pub fn new_queue(&self, order: Order, has_trailer: bool) -> Result<Queue> {
        Ok(Queue::new(self.session(), order, has_trailer.then(|| Rc::clone(&self.empty)))?)
    }

    pub fn word(&self, array: &DeviceArray, index: usize) -> Result<u32> {
        Ok(self.queue.fetch(array, index, 1)?[0])
    }
}

impl Probe {
    pub fn bind(&self, rounds: u32) -> Result<()> {
        Ok(self.kernel.bind(&[Argument::Array(&self.state), Argument::Uint(rounds)])?)
    }

    /// Checks that `launches` runs the kernel `count` times, each after the one before.
    pub fn check(
        &self,
        rig: &Rig,
        count: usize,
        launches: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let start = fastrand::u32(..);
        rig.queue.write(&self.state, 0, &[start])?;
        rig.queue.finish()?;
        launches()?;
        let stir = |x: u32, _| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1);
        let expected = (0..count * STEPS_PER_ROUND as usize).fold(start, stir);
        expect_word(rig.word(&self.state, 0)?, expected)
    }
}

pub fn build(session: &Session, source: &str) -> Result<Program<Built>> {
    let source = format!("{}\n{source}", include_str!("../../kernels/common.cl"));
    Ok(Program::new(session, source)?.build()?)
}
