//! The micro-benchmarks. They run in a worker process, and report through events.
//!
//! A [`Runner`] holds one device's `Fixture`. Each group lists its `Job`s. A job takes samples
//! through the `Harness` and produces one result row, or one for each size of a sweep.

mod alloc;
mod compute;
mod event_cost;
mod fixture;
mod harness;
mod job;
mod launch;
mod memory;
mod random_data;
pub mod replay;
mod runner;
mod samples;
mod spot_checks;
mod timer;
mod transfer;
mod tuning;

use serde::{Deserialize, Serialize};

pub use self::runner::Runner;
use crate::model::Group;
use crate::opencl::session;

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
pub struct Options {
    /// Whether an empty one-item kernel follows each launch. `None` enables it on devices
    /// with that quirk.
    pub trailing_empty_kernel: Option<bool>,
}

/// Why a benchmark has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error("the device has no {0}")]
    Unsupported(&'static str),
    #[error("{0}")]
    Unreliable(String),
    #[error("wrong result: the device gave {found} where {expected} is right")]
    WrongResult { found: String, expected: String },
    #[error("{0}")]
    Failed(String),
    #[error("cancelled")]
    Cancelled,
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Compares a word from the device with the expected one.
fn expect_word(found: u32, expected: u32) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|word| format!("{word:#010x}"));
    Err(Error::WrongResult { found, expected })
}
