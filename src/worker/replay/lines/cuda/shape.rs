//! Learns from OpenCL's driver how it launches a grid, so that CUDA's launch is the same.

use anyhow::{Context as _, Result, ensure};
use cl3::memory::CL_MEM_READ_WRITE;

use crate::protocol::Grid;
use crate::ptx::cuda::LAUNCH_REGISTERS;
use crate::worker::cuda::LaunchShape;
use crate::worker::driver::{Argument, LaunchSizes, MemObject, Program, Queue};

const SOURCE: &str = include_str!("../../../../../kernels/launch_registers.cl");
/// What one launch of CUDA's can have. OpenCL's driver splits a larger one.
const MAX_GROUPS: [u64; 3] = [i32::MAX as u64, 65535, 65535];

/// The registers, and the size of a work-group.
type Seen = [u32; LAUNCH_REGISTERS + 3];

/// Runs a small kernel on the grid. Without a given size, the driver picks one from the grid alone.
pub fn observe(
    queue: &Queue,
    grid: &Grid,
    offset: Option<&[u64]>,
) -> Result<(LaunchShape, [u32; LAUNCH_REGISTERS])> {
    let (context, mut seen) = (queue.context(), Seen::default());
    let kernel = Program::from_source(context, SOURCE, "")?.kernel("launch_registers")?;
    let buffer = MemObject::buffer(context, CL_MEM_READ_WRITE, size_of::<Seen>(), "registers")?;
    buffer.write(queue, 0, bytemuck::bytes_of(&seen))?;
    kernel.bind(&[Argument::Memory(&buffer)])?;
    queue.launch(&kernel, LaunchSizes::new(grid, offset))?;
    buffer.read(queue, 0, bytemuck::bytes_of_mut(&mut seen))?;
    check(&grid.global, offset.unwrap_or_default(), seen)
}

/// The registers must mean what they do on the drivers that cltop was tested with.
fn check(
    global: &[u64],
    offset: &[u64],
    seen: Seen,
) -> Result<(LaunchShape, [u32; LAUNCH_REGISTERS])> {
    let [registers @ .., x, y, z] = seen;
    let mut shape = LaunchShape { groups: [0; 3], group_size: [x, y, z] };
    for (axis, size) in [x, y, z].map(u64::from).into_iter().enumerate() {
        let items = *global.get(axis).unwrap_or(&1);
        let groups = items.checked_div(size).filter(|groups| groups * size == items);
        let groups = groups.context("its work-groups differ in size")?;
        ensure!(groups <= MAX_GROUPS[axis], "it has more work-groups than one launch of CUDA's");
        shape.groups[axis] = groups as u32;
    }
    let offset = [0, 1, 2].map(|axis| *offset.get(axis).unwrap_or(&0) as u32);
    let first_group = [0; 3];
    let expected = [&first_group[..], &offset, &shape.groups, &[global.len() as u32]].concat();
    ensure!(expected == registers, "this driver passes a launch's sizes in an unknown way");
    Ok((shape, registers))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those of driver 580 on an H100.
    #[test]
    fn a_launch_is_taken_over_only_if_the_registers_mean_what_they_did() {
        let seen = [0, 0, 0, 1, 2, 0, 8, 1080, 1, 2, 240, 1, 1];
        let (shape, _) = check(&[1920, 1080], &[1, 2], seen).unwrap();
        assert_eq!(shape, LaunchShape { groups: [8, 1080, 1], group_size: [240, 1, 1] });

        let refusal = |global, offset, seen| check(global, offset, seen).unwrap_err().to_string();
        assert!(refusal(&[1920, 1080], &[2, 1], seen).contains("unknown way"));
        assert!(refusal(&[1921, 1080], &[1, 2], seen).contains("differ in size"));
        let split = [0, 0, 0, 3, 4, 0, 1, 200_000, 1, 2, 2, 1, 1];
        assert!(refusal(&[2, 200_000], &[3, 4], split).contains("more work-groups"));
    }
}
