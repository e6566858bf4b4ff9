//! Everything that cltop knows at one moment.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Benchmark, Buffer, Build, Device, DeviceId, DeviceMemory, Finding, Host, Kernel, Lane, Nanos,
    Platform, Problem, Process, ProcessId, Sensors, Transfer, Worker,
};

/// What the panels show and the files hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snapshot {
    pub cltop_version: String,
    /// The date and time of `now_ns`, in RFC 3339.
    pub taken_at: Option<String>,
    /// The host's monotonic clock, which all points in time here are on.
    pub now_ns: Nanos,
    /// When the user last reset the statistics. Counts and peaks start there.
    pub reset_ns: Option<Nanos>,
    pub host: Host,
    pub platforms: Vec<Platform>,
    pub devices: Vec<Device>,
    pub problems: Vec<Problem>,
    pub sensors: Vec<Sensors>,
    pub workers: Vec<Worker>,
    pub benchmarks: Vec<Benchmark>,
    pub processes: Vec<Process>,
    pub kernels: Vec<Kernel>,
    pub builds: Vec<Build>,
    pub transfers: Vec<Transfer>,
    /// In no particular order. Past a limit, buffers are counted by their process but not listed.
    pub buffers: Vec<Buffer>,
    pub device_memory: Vec<DeviceMemory>,
    pub timeline: Vec<Lane>,
    /// The most at stake first.
    pub findings: Vec<Finding>,
    pub dropped_records: u64,
    /// Whether the drivers have answered yet. Files are written after that.
    #[serde(skip)]
    pub discovering: bool,
}

impl Snapshot {
    pub fn device(&self, id: DeviceId) -> Option<&Device> {
        self.devices.iter().find(|device| device.id == id)
    }

    pub fn process(&self, id: ProcessId) -> Option<&Process> {
        self.processes.iter().find(|process| process.id == id)
    }

    /// A device's sensors, or with `None` the host's.
    pub fn sensors(&self, device: Option<DeviceId>) -> Option<&Sensors> {
        self.sensors.iter().find(|sensors| sensors.device == device)
    }

    pub fn worker(&self, device: DeviceId) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.device == device)
    }

    /// Moves the chosen processes out, with all their rows.
    pub fn take_processes(&mut self, chosen: impl Fn(ProcessId) -> bool) -> Self {
        let processes: Vec<_> = self.processes.extract_if(.., |row| chosen(row.id)).collect();
        let dropped = processes.iter().map(|row| row.dropped_records).fold(0, u64::saturating_add);
        self.dropped_records = self.dropped_records.saturating_sub(dropped);
        Self {
            processes,
            kernels: self.kernels.extract_if(.., |row| chosen(row.process)).collect(),
            builds: self.builds.extract_if(.., |row| chosen(row.process)).collect(),
            transfers: self.transfers.extract_if(.., |row| chosen(row.process)).collect(),
            buffers: self.buffers.extract_if(.., |row| chosen(row.process)).collect(),
            timeline: self.timeline.extract_if(.., |row| chosen(row.process)).collect(),
            dropped_records: dropped,
            ..Self::default()
        }
    }

    /// Adds another snapshot's processes, with all their rows.
    pub fn append_processes(&mut self, other: Self) {
        self.processes.extend(other.processes);
        self.kernels.extend(other.kernels);
        self.builds.extend(other.builds);
        self.transfers.extend(other.transfers);
        self.buffers.extend(other.buffers);
        self.timeline.extend(other.timeline);
        self.dropped_records = self.dropped_records.saturating_add(other.dropped_records);
    }
}
