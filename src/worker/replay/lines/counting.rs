//! Runs a kernel that was rewritten to count what each line does, on an NVIDIA card.

use anyhow::Result;
use cl3::memory::CL_MEM_READ_WRITE;

use super::ptx_build;
use crate::capture::{AllocationKind, ArgumentValue, CodeKind, Launch};
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::protocol::{CountedRun, Grid, Variant};
use crate::ptx::{self, KernelFacts};
use crate::worker::driver::{Argument, LaunchSizes, MemObject, Program, Queue};
use crate::worker::replay::allocations::Allocations;
use crate::worker::replay::build::{self, BuiltKernel};
use crate::worker::replay::timing;

/// The smallest sample.
const LEAST_GROUPS: f64 = 64.0;
/// The driver's usual choice when the program makes none.
const USUAL_GROUP_SIZE: u64 = 256;
const LARGEST_GROUP_SIZE: u64 = 1024;
/// How many times as long a group may take when it counts.
const SLOWDOWN: f64 = 100.0;
/// For the counting.
const BUDGET: Nanos = 500 * MILLISECOND;
/// One group may last the whole launch, so beyond this a sample of the groups is not enough.
const LONG_KERNEL: Nanos = 10 * MILLISECOND;

/// The allocations must be ready for a run of `built`. They are left with the counted run's output.
pub fn count(
    queue: &Queue,
    launch: &Launch,
    allocations: &Allocations,
    variant: &Variant,
    built: &BuiltKernel,
) -> Result<CountedRun> {
    let (context, Variant { build: input, grid, .. }) = (queue.context(), variant);
    let sizes = LaunchSizes::new(grid, launch.offset.as_deref());
    let duration = timing::launch(queue, &built.kernel, sizes)?.best_ns();
    allocations.restore(queue, &built.writable)?;

    let module = ptx_build::with_lines(context, input, &launch.kernel)?;
    let resources = &built.description.resources;
    let facts = KernelFacts {
        name: &launch.kernel,
        has_private_memory: resources.private_memory_bytes != Some(0),
        is_long: duration > LONG_KERNEL,
        group_size: grid.group_size().or(resources.work_group_limit).unwrap_or(LARGEST_GROUP_SIZE),
        pixel_bytes: &pixel_bytes(launch),
    };
    let (code, tally) = ptx::instrument(&module, &facts).map_err(|cause| rejected!("{cause}"))?;
    let program = Program::build(context, CodeKind::Binary, code.as_bytes(), &input.options)
        .map_err(|error| rejected!("with counters added, {}", build::explain(error)))?;
    let kernel = program.kernel(&launch.kernel)?;

    let mut words = vec![0_u64; tally.words()];
    let counters =
        MemObject::buffer(context, CL_MEM_READ_WRITE, size_of_val(&words[..]), "counters")?;
    counters.write(queue, 0, bytemuck::cast_slice(&words))?;
    allocations.bind(&kernel)?;
    let first_added = launch.arguments.len() as u32;
    kernel.set(first_added, Argument::Memory(&counters))?;
    kernel
        .set(first_added + 1, Argument::Uint(ptx::sample_limit(counted_share(grid, duration))))?;
    timing::launch(queue, &kernel, sizes)?;
    counters.read(queue, 0, bytemuck::cast_slice_mut(&mut words))?;
    tally.read(&words, grid.items()).map_err(|cause| rejected!("{cause}"))
}

/// The share of the groups that the budget allows, for a launch that takes `duration` uncounted.
fn counted_share(grid: &Grid, duration: Nanos) -> f64 {
    let groups = grid.groups().unwrap_or(grid.items() / USUAL_GROUP_SIZE);
    let affordable = BUDGET as f64 / (SLOWDOWN * duration as f64);
    affordable.max(LEAST_GROUPS / groups as f64).min(1.0)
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
    fn a_short_kernel_is_counted_whole_and_a_long_one_in_part() {
        let share = |groups: u64, milliseconds| {
            let grid = Grid { global: vec![groups * 32], local: Some(vec![32]) };
            counted_share(&grid, milliseconds * MILLISECOND)
        };
        assert_eq!([share(6400, 0), share(6400, 5), share(64, 2000)], [1.0; 3]);
        assert_eq!([share(6400, 50), share(6400, 2000)], [0.1, 0.01]);
    }
}
