//! The messages between the supervisor and a worker, one JSON value per line.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::bench::{BenchOptions, Plan};
use super::replay::{CaptureFiles, ReplayReply, ReplayRequest};
use crate::model::{Device, DeviceId, Event, ProcessId};

/// The most platforms, and the most devices of one platform, that a worker lists.
pub const MAX_HANDLES: u32 = 256;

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
    Open { device: Box<Device>, options: BenchOptions, process_id: ProcessId },
    /// Answered by `Events`, and then `PlanDone`. From then on the worker samples latency.
    Run(Plan),
    /// Cancels the most recent plan.
    Cancel,
    /// Creates a context with a capture's memory. Answered by `Replayed` or `Refused`.
    Load { device: Box<Device>, files: CaptureFiles },
    /// Answered by `Replayed` or `Refused`.
    Replay(ReplayRequest),
    /// Ends the worker through its exit handlers, where profilers write their files. No answer.
    Exit,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerReply {
    NoLoader(String),
    Listed { count: u32, overrun_bytes: usize },
    Answered(InfoValue),
    Inspected(Inspection),
    Platforms(Vec<PlatformIdentity>),
    Tried(Result<(), TrivialKernelFailure>),
    Refused(String),
    Events(Vec<Event>),
    PlanDone,
    Replayed(ReplayReply),
}

/// The raw result of a `clGet*Info` call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InfoValue {
    pub bytes: Vec<u8>,
    /// How far it wrote past the size that it had reported.
    pub overrun_bytes: usize,
}

/// The result of loading the library that an `.icd` file names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inspection {
    /// With the dynamic linker's reason.
    Unloadable(String),
    NotAnIcd,
    NoPlatform,
    /// It has a platform, which the loader does not list.
    NotListed,
    /// The numbers of its platforms.
    Listed(Vec<u32>),
}

/// What tells one driver's platform from another's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlatformIdentity {
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrivialKernelStep {
    Open,
    Build,
    Run,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrivialKernelFailure {
    pub step: TrivialKernelStep,
    pub error: String,
    pub build_log: String,
}

pub fn write(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}
