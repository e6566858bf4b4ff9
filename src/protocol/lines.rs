//! What a worker finds out about a kernel's source lines.

use serde::{Deserialize, Serialize};

use super::counts::Counts;

/// The code that is profiled names each of its files by this and a number.
pub const PROFILED_FILE_PREFIX: &str = "cltop-source-";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// As the compiler names it. Empty for the program's own source, unless a `#line` names that.
    pub file: String,
    /// 0 if it is unknown.
    pub line: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CodePlace {
    pub line: SourceLine,
    /// The calls that led there, the innermost first.
    pub inlined_at: Vec<SourceLine>,
}

/// A run of a kernel that counts what it does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CountedRun {
    /// Scaled to the whole launch.
    pub places: Vec<(CodePlace, Counts)>,
    pub counted_groups: u64,
    pub groups: u64,
    /// Whether the compiler gave line information.
    pub has_lines: bool,
}

/// Runs of a kernel that were interrupted to see where it was.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SampledRun {
    pub places: Vec<(CodePlace, Samples)>,
    pub is_optimised: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub count: u64,
    /// What the sampled work was doing, in plain words, the most frequent first.
    pub stalls: Vec<(String, u64)>,
}
