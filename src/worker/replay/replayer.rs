//! The worker's side of `cltop replay`: it runs and times a captured launch.

use std::fs::{self, File};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Context;
use cl3::types::cl_device_id;
use memmap2::{Mmap, MmapMut};

use super::{BuiltKernel, Error, LaunchTime, ReplayDevice};
use crate::model::clock::{self, MILLISECOND};
use crate::model::{Clock, Device, Nanos};
use crate::protocol::{
    BuildInput, CaptureFiles, DeviceLimits, Durations, ReplayReply, ReplayRequest, TimedLaunch,
    Variant,
};
use crate::worker::samples::{Samples, StopRule};

/// The captured kernel, an edit, and the builds that tuning compares.
const KEPT_BUILDS: usize = 12;
/// With fewer, a median has no interval.
const WANTED_SAMPLES: usize = 8;

pub struct Replayer {
    /// The most recently used is last.
    builds: Vec<(BuildInput, Rc<BuiltKernel>)>,
    /// What was cleared in the last upload.
    uploaded: Option<Vec<usize>>,
    /// The kernel that ran last, whose writes are still there.
    last_run: Option<Rc<BuiltKernel>>,
    device: ReplayDevice,
}

impl Replayer {
    pub fn open(
        handle: cl_device_id,
        device: &Device,
        files: &CaptureFiles,
    ) -> anyhow::Result<Self> {
        let launch = serde_json::from_slice(&fs::read(&files.launch)?)?;
        // SAFETY: cltop made the file, which has no name, and never writes to it again.
        let contents = unsafe { Mmap::map(&File::open(&files.contents)?) }?;
        let device = ReplayDevice::open(handle, device, launch, contents)?;
        Ok(Self { builds: Vec::new(), uploaded: None, last_run: None, device })
    }

    pub fn limits(&self) -> DeviceLimits {
        let limits = self.device.limits();
        DeviceLimits {
            cache_bytes: limits.cache as u64,
            compute_capability: limits.compute_capability,
        }
    }

    pub fn handle(&mut self, request: ReplayRequest) -> anyhow::Result<ReplayReply> {
        let outcome = match request {
            ReplayRequest::Run { variant, output } => self.run(&variant, output),
            ReplayRequest::Time { launches, budget } => self.time(&launches, budget),
            ReplayRequest::Loop { variant, restores_only, duration } => {
                self.repeat(&variant, restores_only, duration)
            }
            ReplayRequest::FloatTypes { build, names } => self.float_types(&build, &names),
        };
        outcome.or_else(|error| match error.downcast_ref() {
            Some(Error::Rejected(why)) => Ok(ReplayReply::Rejected(why.clone())),
            _ => Err(error),
        })
    }

    fn run(&mut self, variant: &Variant, output: PathBuf) -> anyhow::Result<ReplayReply> {
        // An earlier edit may have written where it should not.
        self.uploaded = None;
        let kernel = self.prepare(variant)?;
        self.device.run(&kernel, &variant.grid)?;
        let file = File::options().read(true).write(true).open(output)?;
        // SAFETY: cltop made the file for this run, and reads it only after the reply.
        self.device.download(&mut unsafe { MmapMut::map_mut(&file) }?)?;
        Ok(ReplayReply::Ran(kernel.description.clone()))
    }

    fn float_types(&self, build: &BuildInput, names: &[String]) -> anyhow::Result<ReplayReply> {
        let source = fs::read(&build.code).context("cannot read the code")?;
        Ok(ReplayReply::FloatTypes(self.device.float_types(&source, &build.options, names)?))
    }

    fn time(&mut self, launches: &[TimedLaunch], budget: Nanos) -> anyhow::Result<ReplayReply> {
        let round = |this: &mut Self| -> anyhow::Result<Vec<_>> {
            launches.iter().map(|launch| this.time_once(launch)).collect()
        };
        // The first round may compile. A GPU then needs a while to raise its clocks.
        round(self)?;
        let (warm_at, mut rounds) = (clock::now() + budget / 8, Vec::new());
        while clock::now() < warm_at {
            rounds = vec![round(self)?];
        }
        let (start, stop_rule) = (clock::now(), StopRule { budget, tolerance: 0.005 });
        loop {
            rounds.push(round(self)?);
            // Checking only now and then keeps the sorting out of the budget.
            if rounds.len() > 32 && !rounds.len().is_multiple_of(16) {
                continue;
            }
            let (elapsed, (samples, clock)) = (clock::now() - start, collect(&rounds));
            let has_interval = rounds.len() >= WANTED_SAMPLES || elapsed > 4 * budget;
            if has_interval && samples.iter().all(|it| it.are_enough(stop_rule, elapsed)) {
                let durations = |(it, on_host): (&Samples, Samples)| Durations {
                    sorted: it.durations().into(),
                    clock,
                    round_trip_ns: on_host.quantile(0.5).unwrap_or(0.0) as Nanos,
                };
                let both = samples.iter().zip(of_each(&rounds, |time| Some(time.host_ns)));
                return Ok(ReplayReply::Timed(both.map(durations).collect()));
            }
        }
    }

    fn time_once(&mut self, launch: &TimedLaunch) -> anyhow::Result<LaunchTime> {
        let variant = match launch {
            TimedLaunch::Empty(grid) => return Ok(self.device.run_empty(grid)?),
            TimedLaunch::Warm(variant) | TimedLaunch::Cold(variant) => variant,
        };
        let kernel = self.prepare(variant)?;
        if matches!(launch, TimedLaunch::Cold(_)) {
            self.device.evict_caches()?;
        }
        Ok(self.device.run(&kernel, &variant.grid)?)
    }

    fn repeat(
        &mut self,
        variant: &Variant,
        restores_only: bool,
        duration: Nanos,
    ) -> anyhow::Result<ReplayReply> {
        let kernel = self.prepare(variant)?;
        let (end, mut batch, mut iterations) = (clock::now() + duration, 1, 0);
        while clock::now() < end {
            let start = clock::now();
            for _ in 0..batch {
                self.device.restore(&kernel)?;
                if !restores_only {
                    self.device.enqueue(&kernel, &variant.grid)?;
                }
            }
            self.device.finish()?;
            iterations += batch;
            batch *= if clock::now() - start < 2 * MILLISECOND { 2 } else { 1 };
        }
        Ok(ReplayReply::Looped { iterations })
    }

    /// Builds and uploads where that has not been done, and restores the inputs for a run.
    fn prepare(&mut self, variant: &Variant) -> anyhow::Result<Rc<BuiltKernel>> {
        let input = &variant.build;
        let kernel = match self.builds.iter().position(|(built, _)| built == input) {
            Some(index) => self.builds.remove(index).1,
            None => {
                let code = fs::read(&input.code).context("cannot read the code")?;
                Rc::new(self.device.build(input.kind, &code, &input.options)?)
            }
        };
        self.builds.push((input.clone(), Rc::clone(&kernel)));
        self.builds.drain(..self.builds.len().saturating_sub(KEPT_BUILDS));
        if self.uploaded.as_ref() != Some(&variant.cleared) {
            self.device.upload(&variant.cleared)?;
            (self.uploaded, self.last_run) = (Some(variant.cleared.clone()), None);
        }
        if let Some(last) = self.last_run.replace(Rc::clone(&kernel)) {
            self.device.restore(&last)?;
        }
        Ok(kernel)
    }
}

/// Each launch's samples. They are all on the host's clock unless most events are valid.
fn collect(rounds: &[Vec<LaunchTime>]) -> (Vec<Samples>, Clock) {
    match of_each(rounds, |time| time.event_ns) {
        valid if valid.iter().all(|it| it.durations().len() * 2 > rounds.len()) => {
            (valid, Clock::Event)
        }
        _ => (of_each(rounds, |time| Some(time.host_ns)), Clock::Host),
    }
}

fn of_each(rounds: &[Vec<LaunchTime>], pick: fn(&LaunchTime) -> Option<Nanos>) -> Vec<Samples> {
    let of_launch = |index| rounds.iter().filter_map(|round| pick(&round[index])).collect();
    (0..rounds[0].len()).map(of_launch).collect()
}
