//! Why a wrapper failed.

use cl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};

use crate::model::text;
use crate::opencl::error::Error as CallError;
use crate::units;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("{}", build_failure(.call, .log))]
    Build { call: CallError, log: String },
    #[error("{count} elements from index {start} are outside an array of {len}")]
    OutOfRange { start: usize, count: usize, len: usize },
    #[error("{wanted} words do not fit in an array whose capacity is fixed at {capacity}")]
    FixedCapacity { wanted: usize, capacity: usize },
    #[error("an image's pixel size is not that of its format")]
    PixelSize,
    #[error("the host cannot allocate {}", units::bytes(*.0 as u64))]
    HostMemory(usize),
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        match self {
            Self::Call(call) | Self::Build { call, .. } => {
                [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY].contains(&call.code)
            }
            other => matches!(other, Self::HostMemory(_)),
        }
    }
}

fn build_failure(call: &CallError, log: &str) -> String {
    match log.lines().find(|line| line.contains("error")) {
        Some(line) => format!("the kernels did not compile: {}", text::line(line)),
        None => call.to_string(),
    }
}

pub fn check_range(start: usize, count: usize, len: usize) -> Result<()> {
    let is_inside = start.checked_add(count).is_some_and(|end| end <= len);
    if is_inside { Ok(()) } else { Err(Error::OutOfRange { start, count, len }) }
}
