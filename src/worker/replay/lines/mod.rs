//! A kernel's profile by line on NVIDIA's cards, which starts from its PTX.

pub mod counting;
pub mod cuda;
mod ptx_build;
