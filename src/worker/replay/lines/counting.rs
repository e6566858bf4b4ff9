//! Runs a kernel that was rewritten to count what each line does, on an NVIDIA card.

use anyhow::Result;
use cl3::memory::CL_MEM_READ_WRITE;

use super::ptx_build;
use crate::capture::{AllocationKind, ArgumentValue, CodeKind, Launch};
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::protocol::{CountedRun, Grid, Variant};
use crate::ptx::{self, KernelFacts, Tally};
use crate::worker::driver::{Argument, Kernel, LaunchSizes, MemObject, Program, Queue};
use crate::worker::replay::allocations::Allocations;
use crate::worker::replay::build::{self, BuiltKernel};
use crate::worker::replay::timing;

/// The sample of the first run, which shows how long the kernel takes.
const FIRST_GROUPS: f64 = 64.0;
/// The driver's usual choice when the program makes none.
const USUAL_GROUP_SIZE: u64 = 256;
const LARGEST_GROUP_SIZE: u64 = 1024;
/// How many times as long a group may take when it counts.
const SLOWDOWN: f64 = 100.0;
/// For the counting in the second run.
const BUDGET: Nanos = 500 * MILLISECOND;

/// The allocations must be ready for a run of `built`. They are left with the counted run's output.
pub fn count(
    queue: &Queue,
    launch: &Launch,
    allocations: &Allocations,
    variant: &Variant,
    built: &BuiltKernel,
) -> Result<CountedRun> {
    let counting = CountingKernel::build(queue, launch, variant, built)?;
    allocations.bind(&counting.kernel)?;
    let first_share = first_share(&variant.grid);
    let (first_run, duration) = counting.run(queue, first_share)?;
    let Some(share) = second_share(first_share, duration) else { return Ok(first_run) };
    allocations.restore(queue, &built.writable)?;
    Ok(counting.run(queue, share)?.0)
}

fn first_share(grid: &Grid) -> f64 {
    let groups = grid.groups().unwrap_or(grid.items() / USUAL_GROUP_SIZE);
    (FIRST_GROUPS / groups as f64).min(1.0)
}

/// The share of the groups that the budget allows, if that is worth another run.
fn second_share(first_share: f64, duration: Nanos) -> Option<f64> {
    let share = (BUDGET as f64 / (SLOWDOWN * duration as f64)).min(1.0);
    (share > 2.0 * first_share || share == 1.0 && first_share < 1.0).then_some(share)
}

struct CountingKernel {
    kernel: Kernel,
    tally: Tally,
    counters: MemObject,
    /// The index of the first of the two added parameters.
    first_added: u32,
    sizes: LaunchSizes,
    items: u64,
}

impl CountingKernel {
    fn build(
        queue: &Queue,
        launch: &Launch,
        variant: &Variant,
        built: &BuiltKernel,
    ) -> Result<Self> {
        let (context, Variant { build: input, grid, .. }) = (queue.context(), variant);
        let module = ptx_build::with_lines(context, input, &launch.kernel)?;
        let resources = &built.description.resources;
        let group_size = grid.group_size().or(resources.work_group_limit);
        let facts = KernelFacts {
            name: &launch.kernel,
            has_private_memory: resources.private_memory_bytes != Some(0),
            group_size: group_size.unwrap_or(LARGEST_GROUP_SIZE),
            pixel_bytes: &pixel_bytes(launch),
        };
        let (code, tally) =
            ptx::instrument(&module, &facts).map_err(|cause| rejected!("{cause}"))?;
        let program = Program::build(context, CodeKind::Binary, code.as_bytes(), &input.options)
            .map_err(|error| rejected!("with counters added, {}", build::explain(error)))?;
        let bytes = tally.words() * size_of::<u64>();
        Ok(Self {
            kernel: program.kernel(&launch.kernel)?,
            counters: MemObject::buffer(context, CL_MEM_READ_WRITE, bytes, "counters")?,
            tally,
            first_added: launch.arguments.len() as u32,
            sizes: LaunchSizes::new(grid, launch.offset.as_deref()),
            items: grid.items(),
        })
    }

    /// Counts about this share of the groups. Also returns how long the launch took.
    fn run(&self, queue: &Queue, share: f64) -> Result<(CountedRun, Nanos)> {
        let mut words = vec![0_u64; self.tally.words()];
        self.counters.write(queue, 0, bytemuck::cast_slice(&words))?;
        self.kernel.set(self.first_added, Argument::Memory(&self.counters))?;
        self.kernel.set(self.first_added + 1, Argument::Uint(ptx::sample_limit(share)))?;
        let duration = timing::launch(queue, &self.kernel, self.sizes)?.best_ns();
        self.counters.read(queue, 0, bytemuck::cast_slice_mut(&mut words))?;
        let run = self.tally.read(&words, self.items).map_err(|cause| rejected!("{cause}"))?;
        Ok((run, duration))
    }
}

fn pixel_bytes(launch: &Launch) -> Vec<Option<u32>> {
    let of_argument = |value: &ArgumentValue| match *value {
        ArgumentValue::BufferImage { image, .. } => Some(image.pixel_bytes),
        ArgumentValue::Memory { allocation, .. } => match launch.allocations[allocation].kind {
            AllocationKind::Image(image) => Some(image.pixel_bytes),
            _ => None,
        },
        _ => None,
    };
    launch.arguments.iter().map(|argument| of_argument(&argument.value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_kernel_is_counted_whole_and_a_long_one_runs_once() {
        let grid = |groups: u64| Grid { global: vec![groups * 32], local: Some(vec![32]) };
        assert_eq!([1, 64, 6400].map(|groups| first_share(&grid(groups))), [1.0, 1.0, 0.01]);
        let shares = [1, 50, 2000].map(|duration| second_share(0.01, duration * MILLISECOND));
        assert_eq!(shares, [Some(1.0), Some(0.1), None]);
        assert_eq!([0.9, 1.0].map(|first| second_share(first, MILLISECOND)), [Some(1.0), None]);
    }
}
