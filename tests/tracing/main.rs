//! `cltop run`, on real drivers and loaders.

#[path = "../drivers/faulty_pocl/mod.rs"]
mod faulty_pocl;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod endings;
mod faults;
mod kernel_names;
mod memory;
mod reach;
mod saving;
mod shortcuts;
mod timing;
mod trace;
mod workloads;
