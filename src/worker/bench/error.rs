//! Why a benchmark has no result.

use crate::worker::driver;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Driver(#[from] driver::Error),
    #[error("the device has no {0}")]
    Unsupported(&'static str),
    #[error("{0}")]
    Unreliable(String),
    #[error("wrong result: the device gave {found} instead of {expected}")]
    WrongResult { found: String, expected: String },
    #[error("{0}")]
    Failed(String),
    #[error("cancelled")]
    Cancelled,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Compares a word from the device with the expected one.
pub fn expect_word(found: u32, expected: u32) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|word| format!("{word:#010x}"));
    Err(Error::WrongResult { found, expected })
}
