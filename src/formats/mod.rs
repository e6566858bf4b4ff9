//! Snapshots as files and reports.

pub mod baseline;
pub mod bench_report;
pub mod json;
pub mod output;
pub mod summary;
pub mod table;
