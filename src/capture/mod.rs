//! The capture file: one kernel launch with its program, arguments and memory.
//!
//! docs/internals/judging.md gives the layout. The fuzz target compiles this directory alone, so it
//! imports nothing of the crate but `units`.

mod image;
mod launch;
mod reader;
mod validation;
mod writer;

pub use image::*;
pub use launch::*;
pub use reader::{Capture, read};
pub use writer::Writer;

pub const EXTENSION: &str = "clcap";
/// The most that a launch's allocations may add up to. The file can hold each twice.
pub const MAX_DATA_BYTES: u64 = 4 << 30;
pub const MAX_CODE_BYTES: u64 = 256 << 20;
/// For the launch's JSON, which holds the included files.
const MAX_DESCRIPTION_BYTES: u64 = 8 << 20;

/// Starts and ends the file.
const MAGIC: &[u8; 8] = b"CLTOPCAP";
const VERSION: u32 = 1;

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

fn check_size(what: &'static str, bytes: u64, limit: u64) -> Result<(), Error> {
    if bytes > limit { Err(Error::TooLarge { what, bytes, limit }) } else { Ok(()) }
}
