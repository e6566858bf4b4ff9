//! The parts of a GPU that can each limit a kernel.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceUnit {
    Dram,
    L2Cache,
    L1Cache,
    LocalMemory,
    Texture,
    Atomics,
    Fp32,
    Fp64,
    Integer,
    SpecialFunctions,
    InstructionIssue,
}

/// How much of a launch's time a unit needs for its work, at its peak rate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UnitUse {
    pub unit: DeviceUnit,
    pub fraction: f64,
}

impl DeviceUnit {
    /// In the order of their declaration.
    pub const ALL: [Self; 11] = [
        Self::Dram,
        Self::L2Cache,
        Self::L1Cache,
        Self::LocalMemory,
        Self::Texture,
        Self::Atomics,
        Self::Fp32,
        Self::Fp64,
        Self::Integer,
        Self::SpecialFunctions,
        Self::InstructionIssue,
    ];

    /// As it stands in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dram => "DRAM",
            Self::L2Cache => "the L2 cache",
            Self::L1Cache => "the L1 cache",
            Self::LocalMemory => "local memory",
            Self::Texture => "the texture unit",
            Self::Atomics => "the atomic unit",
            Self::Fp32 => "FP32 arithmetic",
            Self::Fp64 => "FP64 arithmetic",
            Self::Integer => "integer arithmetic",
            Self::SpecialFunctions => "the special-function unit",
            Self::InstructionIssue => "instruction issue",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Dram => "DRAM",
            Self::L2Cache => "L2 cache",
            Self::L1Cache => "L1 cache",
            Self::LocalMemory => "local memory",
            Self::Texture => "textures",
            Self::Atomics => "atomics",
            Self::Fp32 => "FP32",
            Self::Fp64 => "FP64",
            Self::Integer => "integer",
            Self::SpecialFunctions => "special functions",
            Self::InstructionIssue => "instructions",
        }
    }

    pub fn is_memory(self) -> bool {
        use DeviceUnit::*;
        matches!(self, Dram | L2Cache | L1Cache | LocalMemory | Texture | Atomics)
    }
}
