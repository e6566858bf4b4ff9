//! Safe access to OpenCL drivers. Only the worker process calls them.

pub mod call;
pub mod error;
pub mod library;
pub mod properties;
pub mod query;
pub mod quirks;
pub mod replay;
pub mod session;
pub mod trial;
