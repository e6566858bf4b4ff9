//! The one layer of wrappers around OpenCL, for benchmarks and replay alike.
//!
//! They go straight to the entry points that cl3 loads. A command gets an event only on request,
//! since an event adds a third to a launch on some drivers. A release that fails is ignored.

#[macro_use]
pub mod call;
mod argument;
mod array;
mod buffer;
mod context;
mod error;
mod event_log;
mod host;
mod image;
mod kernel;
pub mod library;
mod limits;
mod program;
pub mod query;
mod queue;
mod svm;
#[cfg(test)]
mod testing;
mod transfer;

pub use argument::{Argument, Sampler};
pub use array::{DeviceArray, MapAccess, WORD};
pub use buffer::MemObject;
pub use context::Context;
pub use error::{Error, Result};
pub use event_log::EventLog;
pub use host::{PageableMemory, PinnedMemory};
pub use image::Image;
pub use kernel::{Kernel, LaunchSizes, NdRange};
pub use limits::Limits;
pub use program::Program;
pub use queue::{CommandEvent, Queue, QueueOrder};
pub use svm::Svm;
pub use transfer::MAX_COMMAND_BYTES;
