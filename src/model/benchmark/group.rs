//! The families of benchmarks.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Launch,
    Transfer,
    Alloc,
    Memory,
    Compute,
}

impl Group {
    pub const ALL: [Self; 5] =
        [Self::Launch, Self::Transfer, Self::Alloc, Self::Memory, Self::Compute];

    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Transfer => "transfer",
            Self::Alloc => "alloc",
            Self::Memory => "memory",
            Self::Compute => "compute",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the groups are {}", Group::ALL.map(Group::name).join(", "))]
pub struct UnknownGroup;

impl FromStr for Group {
    type Err = UnknownGroup;

    fn from_str(text: &str) -> Result<Self, UnknownGroup> {
        let is_named = |group: &Self| group.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(is_named).ok_or(UnknownGroup)
    }
}
