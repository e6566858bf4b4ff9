//! Calling the driver, and asking it questions.

pub mod dispatch;
pub mod kernel_parameters;
pub mod quirks;
mod spirv;

pub use dispatch::Dispatch;
