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
mod runner;
mod spot_checks;
mod timer;
mod transfer;
mod tuning;

pub use self::runner::Runner;
use crate::worker::driver;

/// Why a benchmark has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] driver::Error),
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
