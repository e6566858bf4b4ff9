//! Diagnoses of traced programs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nanos;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Finding {
    pub rule: String,
    /// The evidence, in a sentence.
    pub message: String,
    pub pid: Option<u32>,
    /// The kernel or call site.
    pub place: Option<String>,
    /// What to try.
    pub advice: Option<String>,
    /// What is at stake.
    pub time_ns: Option<Nanos>,
    pub bytes: Option<u64>,
}
