//! The child processes that talk to drivers, and their supervisor.
//!
//! A worker is this binary, started again. It answers one request at a time and knows nothing of
//! deadlines: its supervisor reads from a shared page which call it is in, and kills it if need be.

pub mod child;
mod diagnosis;
mod discovery;
mod failure;
mod isolation;
mod link;
mod packages;
mod protocol;
mod registry;
mod schedule;
mod station;
mod supervisor;
mod survey;
mod watchdog;

pub use discovery::{Examination, discover, examine};
pub use supervisor::{Options, Supervisor};
