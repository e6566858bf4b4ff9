//! Safe access to OpenCL drivers. Only the worker process calls them.

pub mod call;
pub mod error;
pub mod session;
