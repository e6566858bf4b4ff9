//! The time in which a driver compiled for a process. Every report takes it from here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nanos;

/// A moment counts once, however many threads or queues were compiling.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BuildTime {
    /// In calls that build, link or ask for binaries, with those that have not returned yet.
    pub calls_ns: Nanos,
    /// The estimated delays of kernels' first launches, at which some drivers compile.
    pub first_launches_ns: Nanos,
}

/// One stack's part of its process's build time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StackBuild {
    /// Null for the first launches of kernels.
    pub call: Option<String>,
    /// The time in which the driver compiled.
    pub building_ns: Nanos,
}

impl BuildTime {
    pub fn add(&mut self, more: &StackBuild) {
        let part =
            if more.call.is_some() { &mut self.calls_ns } else { &mut self.first_launches_ns };
        *part = part.saturating_add(more.building_ns);
    }

    pub fn total_ns(self) -> Nanos {
        self.calls_ns.saturating_add(self.first_launches_ns)
    }
}
