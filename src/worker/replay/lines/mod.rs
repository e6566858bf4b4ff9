//! A kernel's profile by line on NVIDIA's cards, which starts from its PTX.

pub mod counting;
mod ptx_build;
