//! The file's constants and limits, and what can be wrong with one.

pub const EXTENSION: &str = "clcap";
/// The most that a launch's allocations may add up to. The file can hold each twice.
pub const MAX_DATA_BYTES: u64 = 4 << 30;
pub const MAX_CODE_BYTES: u64 = 256 << 20;
/// For the launch's JSON, which holds the included files.
pub const MAX_DESCRIPTION_BYTES: u64 = 8 << 20;

/// Starts and ends the file.
pub const MAGIC: &[u8; 8] = b"CLTOPCAP";
pub const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a cltop capture")]
    Foreign,
    #[error("it has format version {0}, and this cltop reads version {VERSION}")]
    Version(u32),
    #[error("it is truncated")]
    Truncated,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it is inconsistent: {0}")]
    Inconsistent(String),
    #[error(
        "{what} takes {}, and the limit is {}",
        crate::units::bytes(*bytes),
        crate::units::bytes(*limit)
    )]
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub fn check_size(what: &'static str, bytes: u64, limit: u64) -> Result<(), Error> {
    if bytes > limit { Err(Error::TooLarge { what, bytes, limit }) } else { Ok(()) }
}
