//! What every row names its process by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tells processes apart where pids repeat: after `exec`, after reuse, and across hosts. It is a
/// random number below 2^53. 0 stands for no single process.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct ProcessId(pub u64);

impl ProcessId {
    pub fn random() -> Self {
        Self(fastrand::u64(1..1 << 53))
    }
}
