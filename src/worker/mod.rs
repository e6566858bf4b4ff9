//! All that runs in a worker process, the only kind of cltop process that loads a driver.
//!
//! A worker is this binary, started again. It answers one request at a time and has no timeouts of
//! its own: the supervisor reads its current call from a shared page, and kills it if it hangs.

mod bench;
mod cuda;
mod driver;
mod replay;
mod samples;
mod serve;
mod trivial_kernel;

pub use serve::serve;
