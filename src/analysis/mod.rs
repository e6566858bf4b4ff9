//! Pure functions of snapshots.

pub mod busy;
pub mod curves;
pub mod roofline;
