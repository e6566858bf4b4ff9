//! The queue, kernels and buffers that all benchmarks on one device share.

use std::rc::Rc;

use super::error::Result;
use super::spin::SpinKernel;
use super::{random_data, timer};
use crate::model::EMPTY_KERNEL;
use crate::worker::driver::{Context, DeviceArray, Kernel, Program, Queue, QueueOrder};

/// Covers the largest table that a kernel takes from the seeds.
const SEED_WORDS: usize = 1 << 13;

pub struct Fixture {
    pub queue: Queue,
    pub launch_program: Program,
    pub empty: Rc<Kernel>,
    pub spin: SpinKernel,
    /// The first words of [`random_data::BLOCK`].
    pub seeds: DeviceArray<'static>,
    pub timer_fault: Option<String>,
    /// The device is as slow as a simulator, so every size is reduced.
    pub is_simulator: bool,
    pub has_trailing_kernel: bool,
}

impl Fixture {
    pub fn new(context: &Context, has_trailing_kernel: bool) -> Result<Self> {
        let launch_program = build(context, include_str!("../../../kernels/launch.cl"), "")?;
        let empty = Rc::new(launch_program.kernel(EMPTY_KERNEL)?);
        let trailing_kernel = has_trailing_kernel.then(|| Rc::clone(&empty));
        let queue = Queue::new(context, QueueOrder::InOrder, trailing_kernel)?;
        let state = DeviceArray::fixed(context, "launch results", 1)?;
        queue.write(&state, 0, &[fastrand::u32(..)])?;
        let spin = SpinKernel { kernel: launch_program.kernel("spin")?, state };
        let mut seeds = DeviceArray::new("random seeds");
        random_data::append(&queue, &mut seeds, SEED_WORDS)?;

        let timer::TimerCheck { fault: timer_fault, is_simulator } = timer::check(&queue, &spin)?;
        if timer_fault.is_none() {
            context.trust_timer();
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

    pub fn context(&self) -> &Context {
        self.queue.context()
    }

    pub fn new_queue(&self, order: QueueOrder, has_trailing_kernel: bool) -> Result<Queue> {
        let trailing_kernel = has_trailing_kernel.then(|| Rc::clone(&self.empty));
        Ok(Queue::new(self.context(), order, trailing_kernel)?)
    }
}

/// Builds a benchmark's source after the macros that all of them share.
pub fn build(context: &Context, source: &str, options: &str) -> Result<Program> {
    let source = format!("{}\n{source}", include_str!("../../../kernels/common.cl"));
    Ok(Program::from_source(context, &source, options)?)
}
