//! NVIDIA's PTX: reads it, and rewrites a kernel to count what each line does, or to run in CUDA.
//!
//! NVIDIA's OpenCL driver gives PTX as a program's binary, and takes it back edited.

mod access;
mod blocks;
mod cost;
pub mod cuda;
mod dataflow;
mod first_uses;
mod instrument;
mod parser;
mod places;
mod sequences;
mod syntax;
mod tally;
#[cfg(test)]
mod tests;

pub use instrument::{KernelFacts, instrument, sample_limit};
pub use parser::parse;
pub use syntax::Module;
