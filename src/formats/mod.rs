//! Snapshots as files and reports.

pub mod baseline;
pub mod bench_report;
pub mod chrome_trace;
pub mod comparison;
mod csv;
pub mod export;
mod findings;
mod folded;
mod hlog;
pub mod json;
pub mod metrics;
pub mod output;
mod report;
pub mod steps;
pub mod summary;
pub mod table;
