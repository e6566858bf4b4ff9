//! The messages between the supervisor and a worker, one JSON value per line.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::bench;
use crate::bench::replay::{CaptureFiles, ReplayReply, ReplayRequest};
use crate::model::{Device, DeviceId, Event, ProcessId};
use crate::opencl::library::{Inspection, PlatformIdentity};
use crate::opencl::query::InfoValue;
use crate::opencl::trial::TrialFailure;

/// The object of a `clGetPlatformInfo` or `clGetDeviceInfo` call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueryTarget {
    Platform(u32),
    Device(DeviceId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    /// Answered by `Listed`, `NoLoader` or `Refused`.
    ListPlatforms,
    /// Answered by `Listed` or `Refused`.
    ListDevices { platform: u32 },
    /// Answered by `Answered` or `Refused`.
    Query { target: QueryTarget, code: u32 },
    /// Answered by `Inspected` or `Refused`.
    Inspect { library: Vec<u8> },
    /// Opens this loader in place of the usual one. Answered by `Platforms` or `NoLoader`.
    AskLoader { loader: Vec<u8> },
    /// Builds and runs a trivial kernel. Answered by `Tried` or `Refused`.
    TryKernel { device: Box<Device> },
    /// Creates the context that later plans run in. Only a failure is answered, by `Refused`.
    Open { device: Box<Device>, options: bench::Options, process_id: ProcessId },
    /// Answered by `Events`, and then `PlanDone`. From then on the worker samples latency.
    Run(bench::Plan),
    /// Cancels the most recent plan.
    Cancel,
    /// Creates a context with a capture's memory. Answered by `Replayed` or `Refused`.
    Load { device: Box<Device>, files: CaptureFiles },
    /// Answered by `Replayed` or `Refused`.
    Replay(ReplayRequest),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerReply {
    NoLoader(String),
    Listed { count: u32, overrun_bytes: usize },
    Answered(InfoValue),
    Inspected(Inspection),
    Platforms(Vec<PlatformIdentity>),
    Tried(Result<(), TrialFailure>),
    Refused(String),
    Events(Vec<Event>),
    PlanDone,
    Replayed(ReplayReply),
}

pub fn write(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}
