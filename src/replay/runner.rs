//! Runs and times variants of the launch through the worker.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;

use super::code_files;
use super::unpacked_capture::{RunOutput, UnpackedCapture};
use crate::analysis::diff::uncertainty;
use crate::model::clock::MILLISECOND;
use crate::model::{Clock, DeviceId, DeviceType, Distribution, Nanos};
use crate::protocol::{
    BuildInput, Durations, KernelDescription, ReplayReply, ReplayRequest, TimedLaunch, Variant,
};
use crate::supervisor::ReplayWorker;

/// For a figure that is reported.
pub const FULL_BUDGET: Nanos = 400 * MILLISECOND;
/// For a figure that only ranks or bounds.
pub const BRIEF_BUDGET: Nanos = 80 * MILLISECOND;

/// The memory after one launch, and what the driver says of its kernel.
pub type Run = (Arc<RunOutput>, KernelDescription);

pub struct Runner {
    pub worker: ReplayWorker,
    pub data: Arc<UnpackedCapture>,
    /// Where the code is staged.
    pub directory: PathBuf,
    /// A CPU of this machine, to offer where the device has no line profile.
    pub cpu: Option<DeviceId>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Measurement {
    pub median_ns: Nanos,
    /// Half the width of the median's 99% interval, as a fraction of it.
    pub uncertainty: f64,
    pub runs: u64,
    pub clock: Clock,
    /// From the enqueue to the end of the wait.
    pub round_trip_ns: Nanos,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Speedup {
    /// The old time over the new one.
    #[serde(rename = "speedup")]
    pub ratio: f64,
    /// As a fraction of the ratio.
    pub uncertainty: f64,
}

impl Runner {
    pub fn run(&mut self, variant: &Variant) -> Result<Run> {
        match self.with_output(|output| ReplayRequest::Run { variant: variant.clone(), output })? {
            (output, ReplayReply::Ran(description)) => Ok((output, description)),
            (_, other) => bail!("the worker answered {other:?}"),
        }
    }

    /// Makes a request that names a file for the memory after its run.
    pub fn with_output(
        &mut self,
        request: impl FnOnce(PathBuf) -> ReplayRequest,
    ) -> Result<(Arc<RunOutput>, ReplayReply)> {
        let data = Arc::clone(&self.data);
        let (output, reply) = RunOutput::of_run(&data.launch, |path| self.request(request(path)))?;
        Ok((Arc::new(output), reply))
    }

    /// The launches take turns.
    pub fn time<const N: usize>(
        &mut self,
        launches: [TimedLaunch; N],
        budget: Nanos,
    ) -> Result<[Measurement; N]> {
        match self.request(ReplayRequest::Time { launches: launches.into(), budget })? {
            ReplayReply::Timed(all) if all.len() == N => {
                Ok(std::array::from_fn(|index| Measurement::of(&all[index])))
            }
            other => bail!("the worker answered {other:?}"),
        }
    }

    /// Returns the old variant's time, the new one's, and their ratio.
    pub fn compare(
        &mut self,
        old: &Variant,
        new: &Variant,
        budget: Nanos,
    ) -> Result<(Measurement, Measurement, Speedup)> {
        let [old, new] =
            self.time([old, new].map(|variant| TimedLaunch::Warm(variant.clone())), budget)?;
        // Taking turns cancels drift in time, but not where each build's code and data lie.
        let is_cpu = self.worker.device.kind == DeviceType::Cpu;
        let floor = if is_cpu { uncertainty::HOST_DRIFT } else { uncertainty::DEVICE_DRIFT } / 2.0;
        let ratio = old.median_ns.max(1) as f64 / new.median_ns.max(1) as f64;
        let uncertainty = old.uncertainty.hypot(new.uncertainty).max(floor);
        Ok((old, new, Speedup { ratio, uncertainty }))
    }

    /// Returns how many times the loop ran.
    pub fn repeat(
        &mut self,
        variant: &Variant,
        restores_only: bool,
        duration: Nanos,
    ) -> Result<u64> {
        let variant = variant.clone();
        match self.request(ReplayRequest::Loop { variant, restores_only, duration })? {
            ReplayReply::Looped { iterations } => Ok(iterations),
            other => bail!("the worker answered {other:?}"),
        }
    }

    pub fn repeat_in_cuda(&mut self, variant: &Variant, launches: u64) -> Result<()> {
        self.request(ReplayRequest::RepeatInCuda { variant: variant.clone(), launches }).map(drop)
    }

    /// Asks the compiler which floating-point types the names stand for.
    pub fn float_types(
        &mut self,
        build: &BuildInput,
        names: Vec<String>,
    ) -> Result<Vec<Option<String>>> {
        match self.request(ReplayRequest::FloatTypes { build: build.clone(), names })? {
            ReplayReply::FloatTypes(types) => Ok(types),
            other => bail!("the worker answered {other:?}"),
        }
    }

    fn request(&mut self, request: ReplayRequest) -> Result<ReplayReply> {
        let tidy = |message: String| code_files::without_staging_paths(&message, &self.directory);
        self.worker.request(request).map_err(|error| anyhow!(tidy(error.to_string())))
    }
}

impl Measurement {
    fn of(&Durations { ref sorted, median_ns, clock, round_trip_ns }: &Durations) -> Self {
        let (mut distribution, runs) = (Distribution::default(), sorted.len() as u64);
        sorted.iter().for_each(|&duration| distribution.record(duration.max(1), 1));
        let uncertainty = uncertainty::of_median(&distribution, runs).unwrap_or(1.0);
        Self { median_ns, uncertainty, runs, clock, round_trip_ns }
    }
}

impl Speedup {
    pub fn is_faster(self) -> bool {
        self.ratio > 1.0 + self.uncertainty
    }

    pub fn is_slower(self) -> bool {
        self.ratio * (1.0 + self.uncertainty) < 1.0
    }
}
