//! The micro-benchmarks. They run in a worker process, and report through events.
//!
//! A [`Suite`] holds one device's `Fixture`. Each group lists its `Job`s. A job takes samples
//! through the `Harness` and produces one result row, or one for each size of a sweep.

mod alloc;
mod compute;
mod error;
mod event_cost;
mod fixture;
mod harness;
mod job;
mod launch;
mod measurement;
mod memory;
mod random_data;
mod spin;
mod spot_checks;
mod suite;
mod timer;
mod transfer;
mod tuning;
mod unit_rates;

pub use self::suite::Suite;
