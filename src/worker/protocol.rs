//! What a supervisor and a worker say to each other: JSON, a message a line.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::bench;
use crate::model::{Device, DeviceId, Event, ProcessId};
use crate::opencl::library::Inspection;
use crate::opencl::query::Answer;

/// Whom a query is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Platform(u32),
    Device(DeviceId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by `Listed`, `NoLoader` or `Refused`.
    ListPlatforms,
    /// Answered by `Listed` or `Refused`.
    ListDevices { platform: u32 },
    /// Answered by `Answered` or `Refused`.
    Query { subject: Subject, code: u32 },
    /// Answered by `Inspected` or `Refused`.
    Inspect { library: Vec<u8> },
    /// Creates the context that later plans run in. Only a failure is answered, by `Refused`.
    Open { device: Box<Device>, options: bench::Options, process: ProcessId },
    /// Answered by `Events`, and then `PlanDone`. From then on the worker samples latency.
    Run(bench::Plan),
    /// Cuts short the plan that was sent last.
    Cancel,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    NoLoader(String),
    Listed { count: u32, overrun_bytes: usize },
    Answered(Answer),
    Inspected(Inspection),
    Refused(String),
    Events(Vec<Event>),
    PlanDone,
}

pub fn write(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}
