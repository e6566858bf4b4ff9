//! The faults that a line's counts can show, and the counts that it would have without each.

use crate::protocol::{Counts, Space, Traffic, WARP_LANES};

/// Accesses are scattered, or in conflict, from this many times the fewest sectors or passes.
/// Neighbouring addresses that are merely not aligned take one sector more, and so fewer than this.
const EXCESS: u64 = 2;
const SECTORS_PER_LINE: u64 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    ScatteredAddresses,
    BankConflicts,
    PrivateArrays,
    DoublePrecision,
    IdleLanes,
    Atomics,
}

impl Cause {
    pub const ALL: [Self; 6] = [
        Self::ScatteredAddresses,
        Self::BankConflicts,
        Self::PrivateArrays,
        Self::DoublePrecision,
        Self::IdleLanes,
        Self::Atomics,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ScatteredAddresses => "scattered addresses",
            Self::BankConflicts => "bank conflicts",
            Self::PrivateArrays => "private arrays",
            Self::DoublePrecision => "double precision in a float kernel",
            Self::IdleLanes => "idle lanes",
            Self::Atomics => "atomics",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::ScatteredAddresses => "Let neighbouring work-items use neighbouring addresses.",
            Self::BankConflicts => {
                "Pad the local array's rows by one element, or swap its indices."
            }
            Self::PrivateArrays => {
                "Use each value where it is computed, or unroll the loops so that every index is a constant."
            }
            Self::DoublePrecision => "Write 0.5f for 0.5, and declare no doubles.",
            Self::IdleLanes => {
                "Let 32 neighbouring work-items take the same branch, in groups of a multiple of 32."
            }
            Self::Atomics => "Combine the values in the work-item or its group first.",
        }
    }

    /// `None` if the counts do not show this cause.
    pub fn removed_from(self, counts: &Counts) -> Option<Counts> {
        let mut fixed = *counts;
        match self {
            Self::ScatteredAddresses => {
                for traffic in [&mut fixed.global.loads, &mut fixed.global.stores] {
                    if is_scattered(traffic) {
                        traffic.sectors = traffic.least_sectors;
                        traffic.cache_lines =
                            (traffic.sectors / SECTORS_PER_LINE).max(traffic.requests);
                    }
                }
            }
            Self::BankConflicts => {
                for traffic in [&mut fixed.local.loads, &mut fixed.local.stores] {
                    if traffic.wavefronts >= EXCESS * traffic.least_wavefronts {
                        traffic.wavefronts = traffic.least_wavefronts;
                    }
                }
            }
            Self::PrivateArrays => {
                let memory = &mut fixed.instructions.memory;
                *memory = memory.saturating_sub(counts.private.total().requests);
                fixed.private = Space::default();
            }
            Self::DoublePrecision => {
                let doubles = std::mem::take(&mut fixed.instructions.fp64);
                let conversions = std::mem::take(&mut fixed.double_conversions);
                fixed.instructions.fp32 += doubles.saturating_sub(conversions);
            }
            Self::IdleLanes => {
                let lanes = counts.instructions.total() * WARP_LANES;
                if lanes > 0 && counts.active_lanes * EXCESS <= lanes {
                    pack_lanes(&mut fixed, counts.active_lanes as f64 / lanes as f64);
                }
            }
            Self::Atomics => (fixed.global.atomics, fixed.local.atomics) = Default::default(),
        }
        (fixed != *counts).then_some(fixed)
    }
}

/// A request that fits one sector takes two if it straddles them, which is not scattering.
pub fn is_scattered(traffic: &Traffic) -> bool {
    traffic.sectors >= EXCESS * traffic.least_sectors
        && traffic.sectors > traffic.least_sectors + traffic.requests
}

/// Full warps would do the arithmetic in fewer instructions. The traffic stays.
fn pack_lanes(counts: &mut Counts, active_share: f64) {
    let kinds = &mut counts.instructions;
    for count in [
        &mut kinds.fp32,
        &mut kinds.fp64,
        &mut kinds.half,
        &mut kinds.integer,
        &mut kinds.integer_multiply,
        &mut kinds.special,
        &mut kinds.conversion,
        &mut kinds.control,
        &mut counts.double_conversions,
    ] {
        *count = (*count as f64 * active_share).ceil() as u64;
    }
}
