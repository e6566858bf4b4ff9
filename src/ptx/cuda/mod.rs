//! Turns the PTX of an OpenCL kernel into PTX that CUDA's driver runs.
//!
//! The two differ in how a kernel gets its launch's sizes, its local and constant arguments, and
//! its images. All other instructions stay as they are, so that they take the same time.

mod convert;
mod images;
mod line_table;
mod lines;

pub use convert::{CudaKernel, LAUNCH_REGISTERS, Passed, convert};
pub use images::{Addressing, Handle, Sampler};
pub use line_table::LineTable;
pub use lines::{name_source, number_places};
