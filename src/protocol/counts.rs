//! What a kernel did, counted in its PTX. Memory spaces have OpenCL's names.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub const WARP_LANES: u64 = 32;

/// Declares a struct whose fields add up one by one.
macro_rules! additive {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, serde(default))]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Sum for $name {
            fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
                let mut total = Self::default();
                parts.for_each(|part| total += part);
                total
            }
        }
    };
}

additive! {
    Counts {
        instructions: Instructions,
        /// Summed over the instructions. Full warps give 32 times their total.
        active_lanes: u64,
        /// Divisions and remainders by warps. What each expands to is in `instructions`.
        integer_divisions: u64,
        /// The same for divisions and roots that take more than the special-function unit.
        float_divisions: u64,
        /// Conversions from and to double, which `instructions.fp64` includes.
        double_conversions: u64,
        /// Warps' loads from global or private memory or images, whose values are first used here.
        awaited_loads: u64,
        global: Space,
        constant: Space,
        local: Space,
        /// Only arrays that the driver keeps in memory. Spilled registers are not seen.
        private: Space,
        image: Space,
    }
}

additive! {
    /// Warp instructions, as the machine code is expected to have them: a move is none, a 64-bit
    /// addition is two, and a division is its usual sequence.
    Instructions {
        /// Additions, multiplications and multiply-adds.
        fp32: u64,
        /// Also comparisons, and conversions from and to double.
        fp64: u64,
        half: u64,
        /// Additions, logic, shifts and selections, and comparisons of floats too.
        integer: u64,
        integer_multiply: u64,
        /// What the special-function unit does: sines, exponentials, reciprocals, counts of bits.
        special: u64,
        /// Between floats and integers, and roundings.
        conversion: u64,
        /// Branches and calls.
        control: u64,
        /// Barriers and fences.
        barrier: u64,
        /// Shuffles and votes.
        warp: u64,
        /// Loads, stores and atomics, and reads and writes of images.
        memory: u64,
        /// Such as tensor instructions.
        other: u64,
    }
}

additive! {
    Space {
        loads: Traffic,
        stores: Traffic,
        atomics: Traffic,
    }
}

additive! {
    Traffic {
        /// Warp instructions with at least one active lane.
        requests: u64,
        /// Accesses by work-items. For an image, pixels.
        lanes: u64,
        /// What those asked for, broadcasts included.
        bytes: u64,
        /// Global and private: the distinct 32-byte sectors of each request.
        sectors: u64,
        /// The same for 128-byte lines.
        cache_lines: u64,
        /// The fewest sectors that could hold each request's distinct addresses.
        least_sectors: u64,
        /// Local: passes through the banks. Constant: distinct addresses, which are served in turn.
        wavefronts: u64,
        /// The same without conflicts.
        least_wavefronts: u64,
        /// Atomics: lanes whose address a lower lane of the same request has too.
        collisions: u64,
    }
}

impl Instructions {
    pub fn total(&self) -> u64 {
        let floating_point = self.fp32 + self.fp64 + self.half + self.special + self.conversion;
        let integer = self.integer + self.integer_multiply;
        floating_point
            + integer
            + self.control
            + self.barrier
            + self.warp
            + self.memory
            + self.other
    }
}

impl Space {
    pub fn total(&self) -> Traffic {
        [self.loads, self.stores, self.atomics].into_iter().sum()
    }
}
