//! How many warps of a kernel an NVIDIA multiprocessor can hold, from the limits in CUDA's
//! `cuda_occupancy.h` and `arch_traits.h`. Other vendors' limits cannot be queried.

use serde::{Deserialize, Serialize};

use crate::protocol::Resources;

const WARP: u64 = 32;
/// A multiprocessor's registers are in equal parts, and a warp takes them in units from one part.
const REGISTERS: u64 = 65_536;
const REGISTER_UNIT: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    /// The share of the multiprocessor's warps.
    pub fraction: f64,
    /// The work-items that those warps hold.
    pub items_per_unit: u64,
    /// `None` at full occupancy.
    pub limiter: Option<OccupancyLimiter>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OccupancyLimiter {
    Registers,
    LocalMemory,
    WorkGroupSize,
    GlobalSize,
}

impl OccupancyLimiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::LocalMemory => "local memory",
            Self::WorkGroupSize => "the work-group size",
            Self::GlobalSize => "the number of work-items",
        }
    }
}

/// `groups_per_unit` is the launch's work-groups over the device's compute units.
pub fn of(
    compute_capability: (usize, usize),
    resources: &Resources,
    group_size: u64,
    groups_per_unit: f64,
) -> Option<Occupancy> {
    let (max_warps, max_groups, local_kib): (u64, u64, u64) = match compute_capability {
        (5, 0 | 3) | (6, 0 | 2) => (64, 32, 64),
        (5, 2) | (6, 1) | (7, 0) => (64, 32, 96),
        (7, 5) => (32, 16, 64),
        (8, 0) => (64, 32, 164),
        (8, 6) => (48, 16, 100),
        (8, 7) => (48, 16, 164),
        (8, 9) | (12, 0 | 1) => (48, 24, 100),
        (9, 0) | (10, 0 | 3) => (64, 32, 228),
        (11, 0) => (48, 24, 228),
        _ => return None,
    };
    let warps = group_size.div_ceil(WARP).max(1);
    let registers = (resources.registers?.max(1) * WARP).next_multiple_of(REGISTER_UNIT);
    let parts = if compute_capability == (6, 0) { 2 } else { 4 };
    let (reserved, local_unit) = if compute_capability.0 >= 8 { (1024, 128) } else { (0, 256) };
    let local_bytes =
        (resources.local_memory_bytes? + reserved).max(1).next_multiple_of(local_unit);
    let (groups, limiter) = [
        (max_groups.min(max_warps / warps), OccupancyLimiter::WorkGroupSize),
        (REGISTERS / parts / registers * parts / warps, OccupancyLimiter::Registers),
        (local_kib * 1024 / local_bytes, OccupancyLimiter::LocalMemory),
    ]
    .into_iter()
    .min_by_key(|limit| limit.0)?;
    let (groups, limiter) = match groups_per_unit < groups as f64 {
        true => (groups_per_unit, Some(OccupancyLimiter::GlobalSize)),
        false => (groups as f64, (groups * warps < max_warps).then_some(limiter)),
    };
    let fraction = groups * warps as f64 / max_warps as f64;
    Some(Occupancy { fraction, items_per_unit: (groups * group_size as f64) as u64, limiter })
}

#[cfg(test)]
mod tests {
    use super::OccupancyLimiter::*;
    use super::*;

    /// The counts of groups are those of `cudaOccMaxActiveBlocksPerMultiprocessor`.
    #[test]
    fn each_generation_holds_as_many_groups_as_nvidias_calculator_says() {
        let cases = [
            ((7, 0), 64, (16, 3_200, 32), 29),
            ((8, 0), 64, (16, 4_480, 32), 30),
            ((6, 0), 64, (48, 0, 64), 21),
            ((6, 1), 64, (48, 0, 64), 20),
            ((10, 3), 64, (16, 48 << 10, 256), 4),
            ((11, 0), 48, (16, 0, 32), 24),
            ((12, 0), 48, (16, 0, 32), 24),
            ((12, 1), 48, (16, 48 << 10, 256), 2),
        ];
        for (capability, max_warps, (registers, local, group_size), groups) in cases {
            let (registers, local_memory_bytes) = (Some(registers), Some(local));
            let resources = Resources { registers, local_memory_bytes, ..Resources::default() };
            let fraction = of(capability, &resources, group_size, 100.0).unwrap().fraction;
            let warps = groups * group_size / WARP;
            assert_eq!(fraction, warps as f64 / f64::from(max_warps), "{capability:?}");
        }
    }

    #[test]
    fn the_scarcest_resource_limits_a_hopper_multiprocessor() {
        let cases = [
            (32, 0, 256, 1.0, None),
            (33, 0, 256, 0.75, Some(Registers)),
            (128, 0, 256, 0.25, Some(Registers)),
            (16, 48 << 10, 256, 0.5, Some(LocalMemory)),
            (16, 0, 32, 0.5, Some(WorkGroupSize)),
        ];
        for (registers, local, group_size, fraction, limiter) in cases {
            let resources = Resources {
                registers: Some(registers),
                local_memory_bytes: Some(local),
                ..Resources::default()
            };
            let on = |capability, groups| of(capability, &resources, group_size, groups);
            let items_per_unit = (2048.0 * fraction) as u64;
            assert_eq!(on((9, 0), 100.0), Some(Occupancy { fraction, items_per_unit, limiter }));
            assert_eq!(on((99, 0), 100.0), None);
            let fraction = (group_size / WARP) as f64 / 64.0;
            assert_eq!(
                on((9, 0), 1.0),
                Some(Occupancy { fraction, items_per_unit: group_size, limiter: Some(GlobalSize) })
            );
        }
    }
}
