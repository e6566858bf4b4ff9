//! The device's side of `cltop replay`: a captured launch's memory, builds of its kernel, and runs.

#[macro_use]
mod rejected;
mod allocations;
mod build;
mod lines;
mod probes;
mod replayer;
mod resources;
mod sampling;
mod storage;
mod timing;

pub use replayer::Replayer;
