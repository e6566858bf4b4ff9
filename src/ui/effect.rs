//! What input asks the event loop and the backend to do, and the notices that answer it.

use crate::formats::export::Format;
use crate::model::DeviceId;

/// What input asks of the world outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Command(Command),
    Save(Format),
    Redraw,
    Suspend,
    Quit,
    /// Quits, after the user has said whether to end the traced program.
    Part {
        ends_program: bool,
    },
}

/// What input asks of the data's source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// Starts or cancels the benchmarks of one device, or of all.
    Bench {
        device: Option<DeviceId>,
        is_full: bool,
    },
    ResetStatistics,
}

/// A message above the footer. The next key clears it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// This kind also goes by itself.
    Done(String),
    Failed(String),
}
