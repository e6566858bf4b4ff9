//! How much other programs may have slowed a run.

use serde::Serialize;

use super::spread::mean;
use crate::model::{DeviceType, Snapshot};

/// The load that was not the program's or cltop's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct BusyHost {
    pub cores: u32,
    /// How many of them others kept busy, on average.
    pub busy_cores: f64,
}

impl BusyHost {
    /// The mean of the runs in which the host was busy.
    pub(super) fn of(runs: &[Snapshot]) -> Option<Self> {
        let busy = runs.iter().filter_map(Self::of_run);
        let cores = busy.clone().next()?.cores;
        Some(Self { cores, busy_cores: mean(busy.map(|host| host.busy_cores)) })
    }

    fn of_run(run: &Snapshot) -> Option<Self> {
        let cpu_use = run.host.cpu_use?;
        Some(Self { cores: cpu_use.cores, busy_cores: cpu_use.cores_of_others()? })
    }
}

/// The fraction by which work on the host takes longer on the cores that others left, than on those
/// that it could use: all of them for a CPU device, and otherwise one.
pub(super) fn slowdown(run: &Snapshot) -> f64 {
    let Some(BusyHost { cores, busy_cores }) = BusyHost::of_run(run) else { return 0.0 };
    let wanted = if runs_on_cpu(run) { f64::from(cores) } else { 1.0 };
    (wanted / (f64::from(cores) - busy_cores) - 1.0).max(0.0)
}

pub(super) fn runs_on_cpu(run: &Snapshot) -> bool {
    let mut devices = run.kernels.iter().filter_map(|kernel| run.device(kernel.device));
    devices.any(|device| device.kind == DeviceType::Cpu)
}
