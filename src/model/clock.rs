//! The monotonic clock that all times in the model are on.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// Nanoseconds. A point in time is on `CLOCK_MONOTONIC`, which all processes of a host share.
pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

pub fn now() -> Nanos {
    let time = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock");
    Duration::from(time).as_nanos() as Nanos
}

/// The sum of the totals that are known.
pub fn add_known(left: Option<Nanos>, right: Option<Nanos>) -> Option<Nanos> {
    left.into_iter().chain(right).reduce(Nanos::saturating_add)
}
