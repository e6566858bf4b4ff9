//! The part of a run that the statistics cover, after a reset or with `--delay` and `--duration`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nanos;

/// Its times count from the process's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Window {
    /// When the statistics begin.
    pub from_ns: Nanos,
    /// Null if it lasts until the process's end.
    pub until_ns: Option<Nanos>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WindowEdge {
    Open,
    Close,
}
