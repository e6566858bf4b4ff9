//! What input asks the event loop and the backend to do, and the notices that answer it.

use crate::formats::export::Format;
use crate::model::{DeviceId, KernelId, ProcessId};
use crate::replay::ReplayCommand;

/// What the event loop must do in response to input.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Command(BackendCommand),
    Save(Format),
    /// Leaves the replay that was opened from the live view.
    CloseReplay,
    Redraw,
    Suspend,
    Quit,
    /// Quits, after the user has said whether to end the traced program.
    QuitConfirmed {
        ends_program: bool,
    },
}

/// What the backend must do in response to input.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendCommand {
    /// Starts or cancels the benchmarks of one device, or of all.
    Bench {
        device: Option<DeviceId>,
        is_full: bool,
    },
    ResetStatistics,
    /// Attaches to a running process, or detaches from it.
    ToggleAttachment {
        pid: u32,
    },
    /// Asks for a kernel's next launch, or takes that back.
    ToggleCapture {
        process: ProcessId,
        kernel: KernelId,
    },
    Replay(ReplayCommand),
}

/// A message above the footer. The next key clears it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// Also disappears after a few seconds.
    Done(String),
    Failed(String),
}
