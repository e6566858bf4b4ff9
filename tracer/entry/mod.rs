//! The ways into a program that cltop starts. [`preload`] notices a library with OpenCL's
//! functions, and [`loader`] chooses between [`layer`] and [`forwarder`].

mod forwarder;
pub mod functions;
mod layer;
pub mod loader;
mod preload;
