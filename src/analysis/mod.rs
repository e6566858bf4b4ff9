//! Pure functions of snapshots.

pub mod agreement;
pub mod busy;
pub mod call_tree;
pub mod callers;
pub mod curves;
pub mod diff;
pub mod findings;
pub mod merge;
pub mod objects;
pub mod roofline;
pub mod sites;
pub mod source;
pub mod unfinished;
pub mod wall_time;
