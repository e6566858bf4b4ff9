//! Brings the tracer into a program, and receives each process's shared memory.

pub mod directory_users;
pub mod environment;
pub mod exit_watch;
pub mod listener;
pub mod run_directory;
pub mod spare_regions;
