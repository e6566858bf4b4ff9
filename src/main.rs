//! `top` for OpenCL. docs/internals/architecture.md explains how the modules fit together.

mod analysis;
mod attach;
mod capture;
mod cli;
mod config;
mod console;
mod environments;
mod formats;
mod model;
mod opencl;
mod procfs;
mod protocol;
mod ptx;
mod replay;
mod report;
mod sensors;
mod share;
mod store;
mod supervisor;
mod trace;
mod ui;
mod units;
mod wire;
mod worker;

fn main() -> std::process::ExitCode {
    cli::main()
}
