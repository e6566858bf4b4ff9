//! The child processes that talk to drivers, and their supervisor.
//!
//! A worker is this binary, started again. It answers one request at a time and has no timeouts of
//! its own: the supervisor reads its current call from a shared page, and kills it if it hangs.

pub mod child;
mod device_worker;
mod diagnosis;
mod discovery;
mod environments;
mod failure;
mod icd;
mod isolation;
mod packages;
mod process;
mod property_scan;
mod protocol;
mod replay;
mod scheduler;
mod supervisor;
mod trial;
mod watchdog;

pub use discovery::{InstallationReport, diagnose, discover};
pub use replay::{ReplayDevices, ReplayWorker};
pub use supervisor::{Supervisor, SupervisorOptions};
