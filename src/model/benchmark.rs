//! Benchmark results, and what each device's worker is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, Distribution, Nanos, Phases, Series, Stamps};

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
pub enum BenchStatus {
    #[default]
    Ok,
    Unsupported,
    Unreliable,
    Failed,
}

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
pub enum Unit {
    #[default]
    #[serde(rename = "ns")]
    Nanoseconds,
    /// 10^9 bytes a second.
    #[serde(rename = "GB/s")]
    GigabytesPerSecond,
    #[serde(rename = "GFLOPS")]
    Gflops,
    #[serde(rename = "GOPS")]
    Gops,
    #[serde(rename = "1/s")]
    PerSecond,
}

/// Which clock timed a benchmark.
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
pub enum Clock {
    #[default]
    Host,
    Event,
}

/// One result. `device`, `name` and `size_bytes` identify it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Benchmark {
    pub device: DeviceId,
    /// Starts with its group, as in `transfer.write.pinned`.
    pub name: String,
    /// Set in the rows of a sweep.
    pub size_bytes: Option<u64>,
    pub status: BenchStatus,
    pub unit: Unit,
    pub median: Option<f64>,
    /// The first and third quartile, in `unit`.
    pub p25: Option<f64>,
    pub p75: Option<f64>,
    pub samples: u64,
    pub clock: Option<Clock>,
    /// How long each sample took.
    pub durations: Distribution,
    /// Why the status is not ok, or what the figure needs said about it.
    pub note: Option<String>,
}

/// What the worker that measures a device is doing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum WorkerState {
    /// There is no worker, and so no context on the device.
    #[default]
    Off,
    /// The worker was not started, or was stopped, for the sake of others.
    HeldBack {
        reason: String,
    },
    Measuring {
        benchmark: String,
        done: u32,
        total: u32,
    },
    /// It times the empty kernel about once a second.
    Sampling,
    /// The driver crashed, hung or refused.
    Failed {
        message: String,
    },
}

/// One of the worker's periodic looks at the empty kernel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LatencySample {
    pub at: Nanos,
    /// Enqueue to the end of the wait, on the host's clock, without an event.
    pub round_trips: Vec<Nanos>,
    /// A separate launch with an event, where the device's timer can be trusted.
    pub stamps: Option<Stamps>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Worker {
    pub device: DeviceId,
    pub state: WorkerState,
    /// Every sampled round trip of the empty kernel.
    pub round_trips: Distribution,
    /// The median round trip of each sample.
    pub round_trip_ns: Series,
    pub phases: Phases,
}
