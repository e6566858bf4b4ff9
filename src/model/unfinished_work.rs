//! What a program was waiting for when it blocked, died or lost its device.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, KernelArgument, Nanos, WorkSize};

/// Where a call was made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallStack {
    /// The `id` of the process's stack. 0 is unknown.
    pub id: u32,
    /// No stack was taken of this call, so it is that of an earlier one like it.
    pub is_guessed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlockedIn {
    #[default]
    Wait,
    /// A call that enqueues, and that was not asked to block.
    Enqueue,
    Build,
}

/// A call that has not returned for half a second or more.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlockedCall {
    /// The OpenCL function's name.
    pub call: String,
    /// Whether it waits, builds or enqueues.
    pub kind: BlockedIn,
    /// How long it has been blocked.
    pub duration_ns: Nanos,
    /// For how much of that time no command of the process is known to have finished.
    pub stalled_ns: Nanos,
    /// Where it was made.
    pub stack: CallStack,
}

/// How a launch compares with the finished ones of its kernel and work size in its queue's log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Precedent {
    #[default]
    None,
    /// One had the same values, and buffers of the same sizes.
    Same,
    Changed {
        /// The first argument that differs from the most similar launch's.
        argument: usize,
        /// That argument's value in the earlier launch.
        earlier_value: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UnfinishedCommand {
    /// A kernel's name as it is shown, or a kind of transfer.
    pub name: String,
    /// It is a kernel's launch, and not a transfer.
    pub is_launch: bool,
    /// Its queue's device.
    pub device: DeviceId,
    /// Counts the process's queues from 1.
    pub queue: u32,
    /// A launch's, where it is known.
    pub work_size: Option<WorkSize>,
    /// A transfer's, unless it is 4 GiB or more.
    pub bytes: Option<u64>,
    /// Null for a transfer, and where later launches have overwritten them.
    pub arguments: Option<Vec<KernelArgument>>,
    /// The first argument that takes a memory object and has none that cltop knows.
    pub without_memory: Option<usize>,
    /// The local memory that its arguments ask for.
    pub local_bytes: u64,
    /// Where it was enqueued.
    pub stack: CallStack,
    /// No command before it in its queue is known to be holding it back.
    pub may_have_started: bool,
    /// It is known that every command before it in its queue has finished, and that it has not.
    pub is_next: bool,
    /// Whether a launch like it has finished before.
    pub precedent: Precedent,
}

/// The commands that are not known to have finished.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UnfinishedWork {
    /// How many there are, with those that `commands` leaves out.
    pub count: u64,
    /// The oldest 16 of each queue, the oldest first.
    pub commands: Vec<UnfinishedCommand>,
    /// Commands that may have started are not among them.
    pub is_partial: bool,
    /// How long they would take at their slowest so far. Null if a launch has no precedent.
    pub expected_ns: Option<Nanos>,
    /// User events that have been created and given no status.
    pub unset_user_events: u64,
    /// A queue with no `clFlush` or `clFinish` since one of its unsubmitted commands got a callback.
    pub unflushed_queue: Option<u32>,
    /// When it died, a thread was running cltop's tracer, and not the driver on the program's behalf.
    pub was_in_tracer: bool,
    /// The default size of its threads' stacks. Null while it runs.
    pub thread_stack_bytes: Option<u64>,
}

/// The first call whose status said that an earlier command had failed on the device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceFailure {
    /// The OpenCL function's name.
    pub call: String,
    /// Such as `CL_OUT_OF_RESOURCES`.
    pub error: String,
    /// Where the call was made.
    pub stack: CallStack,
    /// The commands that had not finished by then.
    pub unfinished: UnfinishedWork,
}
