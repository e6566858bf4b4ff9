//! Wrappers around the few functions of CUDA's driver and of CUPTI that a line profile needs.
//!
//! Both libraries are the user's, and are opened at run time. The declarations follow the headers
//! of CUDA 12 and 13.

#[macro_use]
mod functions;
mod context;
mod cubin_listener;
mod cupti;
mod cupti_search;
mod driver;
mod image;
mod module;
mod pc_buffer;
mod pc_sampler;
mod stalls;

pub use context::{Buffer, Context};
pub use cupti::{Advice, Cupti};
pub use driver::Driver;
pub use functions::Failure;
pub use image::Array;
pub use module::{Function, LaunchShape, Module};
pub use pc_sampler::{LineSamples, PcSampler};
