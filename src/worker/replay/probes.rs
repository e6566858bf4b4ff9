//! cltop's own kernels, which a replayed one is measured against.

use cl3::memory::CL_MEM_READ_WRITE;

use crate::protocol::Grid;
use crate::worker::driver::{
    Argument, Context, Kernel, LaunchSizes, MemObject, Program, Queue, Result,
};

/// NVIDIA reports its first-level cache, so the reported size alone would be too little.
const EVICTION_BYTES: std::ops::RangeInclusive<usize> = 128 << 20..=512 << 20;
/// A `uint16`.
const BYTES_PER_ITEM: usize = 64;

pub struct Probes {
    pub empty: Kernel,
    evict: Kernel,
    zeros: Option<MemObject>,
}

impl Probes {
    pub fn build(context: &Context) -> anyhow::Result<Self> {
        let program = Program::from_source(context, include_str!("../../../kernels/replay.cl"), "")
            .map_err(|error| rejected!("{error}"))?;
        Ok(Self { empty: program.kernel("empty")?, evict: program.kernel("evict")?, zeros: None })
    }

    /// Enqueues a kernel that fills the device's caches with other data.
    pub fn evict_caches(&mut self, queue: &Queue) -> Result<()> {
        let limits = queue.context().limits();
        let wanted = (limits.cache * 2).clamp(*EVICTION_BYTES.start(), *EVICTION_BYTES.end());
        let bytes = 1 << wanted.min(limits.max_allocation).max(BYTES_PER_ITEM).ilog2();
        if self.zeros.is_none() {
            let zeros = MemObject::buffer(queue.context(), CL_MEM_READ_WRITE, bytes, "zeros")?;
            zeros.fill(queue, &[0; BYTES_PER_ITEM], bytes)?;
            self.evict.bind(&[Argument::Memory(&zeros)])?;
            self.zeros = Some(zeros);
        }
        let grid = Grid { global: vec![(bytes / BYTES_PER_ITEM) as u64], local: None };
        queue.launch(&self.evict, LaunchSizes::new(&grid, None))
    }
}
