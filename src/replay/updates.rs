//! The messages to and from a session.

use std::sync::Arc;

use super::report::Report;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplayCommand {
    Rerun,
    Tune,
    /// Writes the source out, unless there is a file already, and replays each save of it.
    Edit,
}

pub enum ReplayUpdate {
    /// What the session has begun to do.
    Working(String),
    /// The match and the time are in. The verdict is still to come.
    Answered(Arc<Report>),
    /// More of the report is in.
    Progressed(Arc<Report>),
    /// The report is whole, and the session waits for a command or a save.
    Finished(Arc<Report>),
    /// A command could not be carried out.
    Refused(String),
    /// The session has ended.
    Failed(anyhow::Error),
}
