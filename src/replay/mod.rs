//! Runs a captured launch again, and says whether it matches, what limits it and what is faster.
//!
//! A session thread drives a worker and fills in a [`Report`]. The screen and the text report both
//! show its [`sections`].

mod buffers;
mod comparison;
mod counters;
mod data;
mod element;
mod evidence;
mod handle;
mod occupancy;
mod oclgrind;
mod peaks;
mod reference;
mod report;
mod runner;
pub mod sections;
mod session;
mod setup;
mod source;
mod source_scan;
mod statistics;
mod tuning;
mod verdict;
mod watch;
mod work_group_sizes;

pub use buffers::{BufferReport, Stage};
pub use data::CaptureData;
pub use element::number_text;
pub use handle::{ReplayCommand, ReplayHandle, ReplayUpdate};
pub use report::Report;
pub use setup::{BadOption, ReplayOptions};
pub use source::write_out as write_source;
pub use statistics::Statistics;
