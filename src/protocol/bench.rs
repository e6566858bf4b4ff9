//! What a worker is asked to measure.

use serde::{Deserialize, Serialize};

use crate::model::Group;

/// What to measure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub groups: Vec<Group>,
    /// Fewer rows, less time for each, and at most 256 MiB.
    pub quick: bool,
    /// The benchmarks that an earlier worker finished or crashed in.
    pub skipped: Vec<String>,
    /// The one benchmark to run, if not all.
    pub benchmark: Option<String>,
}

impl Plan {
    pub fn quick() -> Self {
        Self {
            groups: vec![Group::Launch, Group::Transfer],
            quick: true,
            skipped: Vec::new(),
            benchmark: None,
        }
    }

    /// One benchmark of the quick suite.
    pub fn only(benchmark: &str) -> Self {
        Self { benchmark: Some(benchmark.to_owned()), ..Self::quick() }
    }

    pub fn full() -> Self {
        Self { groups: Group::ALL.to_vec(), quick: false, skipped: Vec::new(), benchmark: None }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BenchOptions {
    /// Whether an empty one-item kernel follows each launch. `None` enables it on devices
    /// with that quirk.
    pub trailing_empty_kernel: Option<bool>,
}
