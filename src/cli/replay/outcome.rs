//! The exit status of a replay.

use crate::cli::status::Status;
use crate::replay::Report;

pub fn status(report: &Report) -> Status {
    match report.matches {
        _ if report.error.is_some() => Status::FAILED,
        Some(false) => Status::GATE_TRIPPED,
        _ => Status::SUCCESS,
    }
}
