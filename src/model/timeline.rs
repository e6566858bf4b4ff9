//! The recent commands and waits of traced programs, on the host's clock.

use std::collections::VecDeque;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, KernelVariant, Nanos, ProcessId};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    #[default]
    Kernel,
    Transfer,
    /// Commands that ran in this interval and were counted, but not timed.
    Untimed,
    /// A host thread waited for the device.
    Wait,
    Build,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Span {
    pub kind: SpanKind,
    /// The kernel, the kind of transfer, or the call that waited.
    pub name: Arc<str>,
    /// Of a kernel. It is left out where it is 1.
    #[serde(skip_serializing_if = "KernelVariant::is_first")]
    pub variant: KernelVariant,
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    /// When the program enqueued the command.
    pub queued_ns: Option<Nanos>,
    pub bytes: Option<u64>,
    /// How many commands it covers: 1, except in an untimed span.
    pub commands: u64,
    /// How much of an untimed span the device worked, estimated from the timed commands.
    pub busy_ns: Option<Nanos>,
}

impl Span {
    /// Its name as it is shown.
    pub fn label(&self) -> String {
        self.variant.label(&self.name)
    }
}

/// A queue, or the host side of a process.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lane {
    pub process: ProcessId,
    /// Counts the process's queues from 1. Null for the host's lane.
    pub queue: Option<u32>,
    pub device: Option<DeviceId>,
    /// In order of their start.
    pub spans: VecDeque<Span>,
    /// Older spans that have left the window.
    pub evicted: u64,
}
