//! How many warps of a kernel an NVIDIA multiprocessor can hold, from the limits in the CUDA
//! programming guide. Other vendors' limits cannot be queried.

use serde::Serialize;

use crate::opencl::replay::Resources;

const WARP: u64 = 32;
/// A multiprocessor's registers are in four parts, and a warp takes them in units from one part.
const REGISTERS_PER_PART: u64 = 16_384;
const REGISTER_UNIT: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Occupancy {
    /// The share of the multiprocessor's warps.
    pub fraction: f64,
    /// `None` at full occupancy.
    pub limiter: Option<OccupancyLimiter>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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
        (5 | 6, 0) => (64, 32, 64),
        (5, 2) | (6, 1) | (7, 0) => (64, 32, 96),
        (7, 5) => (32, 16, 64),
        (8, 0) => (64, 32, 164),
        (8, 6) => (48, 16, 100),
        (8, 9) => (48, 24, 100),
        (9 | 10, 0) => (64, 32, 228),
        _ => return None,
    };
    let warps = group_size.div_ceil(WARP).max(1);
    let registers = (resources.registers?.max(1) * WARP).next_multiple_of(REGISTER_UNIT);
    let reserved = if compute_capability.0 >= 8 { 1024 } else { 0 };
    let local_bytes = (resources.local_memory_bytes? + reserved).max(1).next_multiple_of(128);
    let (groups, limiter) = [
        (max_groups.min(max_warps / warps), OccupancyLimiter::WorkGroupSize),
        (REGISTERS_PER_PART / registers * 4 / warps, OccupancyLimiter::Registers),
        (local_kib * 1024 / local_bytes, OccupancyLimiter::LocalMemory),
    ]
    .into_iter()
    .min_by_key(|it| it.0)?;
    if groups_per_unit < groups as f64 {
        let fraction = groups_per_unit * warps as f64 / max_warps as f64;
        return Some(Occupancy { fraction, limiter: Some(OccupancyLimiter::GlobalSize) });
    }
    let limiter = (groups * warps < max_warps).then_some(limiter);
    Some(Occupancy { fraction: (groups * warps) as f64 / max_warps as f64, limiter })
}

#[cfg(test)]
mod tests {
    use super::OccupancyLimiter::*;
    use super::*;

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
            assert_eq!(on((9, 0), 100.0), Some(Occupancy { fraction, limiter }));
            assert_eq!(on((99, 0), 100.0), None);
            let fraction = (group_size / WARP) as f64 / 64.0;
            assert_eq!(on((9, 0), 1.0), Some(Occupancy { fraction, limiter: Some(GlobalSize) }));
        }
    }
}
