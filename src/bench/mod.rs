//! The micro-benchmarks. They run in a worker process, and report through events.
//!
//! A [`Runner`] holds one device's `Rig`. Each group lists its `Job`s, and each job takes samples
//! through a `Meter` and gives one row, or a row for each size.

mod alloc;
mod compute;
mod job;
mod launch;
mod marks;
mod memory;
mod meter;
mod noise;
mod rig;
mod runner;
mod samples;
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
    /// The benchmarks that a worker finished, or crashed in, before this one took over.
    pub skipped: Vec<String>,
}

impl Plan {
    pub fn quick() -> Self {
        Self { groups: vec![Group::Launch, Group::Transfer], quick: true, skipped: Vec::new() }
    }

    pub fn full() -> Self {
        Self { groups: Group::ALL.to_vec(), quick: false, skipped: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// Whether an empty one-item kernel follows each launch. `None` is yes for the devices that are
    /// known to need it.
    pub trailing_empty_kernel: Option<bool>,
}

/// Why there is no figure.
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

/// Compares a word from the device with the one that the host worked out.
fn expect_word(found: u32, expected: u32) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|word| format!("{word:#010x}"));
    Err(Error::WrongResult { found, expected })
}
