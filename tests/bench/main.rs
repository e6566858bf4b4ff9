//! `cltop bench` on real drivers, and on a PoCL that misbehaves.

#[path = "../drivers/faulty_pocl/mod.rs"]
mod faulty_pocl;
#[path = "../support/mod.rs"]
mod support;

mod command;
mod drivers;
mod faulty_driver;
mod results;
mod workarounds;
