//! Runs a kernel's PTX through CUDA's driver, since NVIDIA's profilers do not see OpenCL.

mod launch;
mod shape;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Error, Result, anyhow, ensure};

use self::launch::CudaLaunch;
use super::ptx_build;
use crate::capture::Launch;
use crate::model::clock::{self, MICROSECOND, MILLISECOND};
use crate::model::{Device, Nanos};
use crate::protocol::{CodePlace, SampledRun, Samples, Variant};
use crate::ptx::cuda::{self as conversion, CudaKernel};
use crate::worker::cuda::{
    Advice, Context, Cupti, Driver, Failure, LaunchShape, LineSamples, PcSampler,
};
use crate::worker::driver::{self, LaunchSizes, Queue};
use crate::worker::replay::allocations::Allocations;
use crate::worker::replay::build::BuiltKernel;
use crate::worker::replay::timing;

/// For the sampled launches and the restoring between them. There is always one launch.
const BUDGET: Nanos = 100 * MILLISECOND;
// These three only plan the number of launches and the sampling period, so they may be rough.
const LAUNCH_OVERHEAD: Nanos = 30 * MICROSECOND;
const RESTORED_BYTES_PER_NANOSECOND: u64 = 10;
const CYCLES_PER_NANOSECOND: u64 = 2;
/// With fewer, chance moves a line's share by more than ten points.
const LEAST_SAMPLES: u64 = 100;

/// A variant that is ready for a run in OpenCL.
pub struct PreparedLaunch<'a> {
    pub device: &'a Device,
    pub queue: &'a Queue,
    pub launch: &'a Launch,
    pub allocations: &'a Allocations,
    pub variant: &'a Variant,
    pub built: Rc<BuiltKernel>,
}

/// The libraries that sampling needs.
pub struct Libraries(Driver, Cupti);

impl Libraries {
    /// Quick, so that a user without CUPTI waits for no build.
    pub fn open() -> Result<Self> {
        let open = |driver| Cupti::open(&driver).map(|cupti| Self(driver, cupti));
        Driver::open().and_then(open).map_err(without_times)
    }
}

impl PreparedLaunch<'_> {
    /// `output` receives that of the last launch. An error is a sentence for the user.
    pub fn sample(&self, libraries: Libraries, output: &mut [u8]) -> Result<SampledRun> {
        self.try_to_sample(libraries, output).map_err(without_times)
    }

    /// For Nsight Compute, which cannot attach where CUPTI has.
    pub fn repeat(&self, launches: u64) -> Result<()> {
        let repeat = || {
            let driver = Driver::open()?;
            let (mut kernel, shape) = self.convert()?;
            conversion::name_source(&mut kernel.module, &self.variant.build.code.to_string_lossy());
            let context = self.context(driver)?;
            let loaded = CudaLaunch::new(&context, &kernel, shape, self.launch, self.allocations)?;
            (0..launches).try_for_each(|_| loaded.run(&self.built.writable))
        };
        repeat().map_err(|error| explain(&error, format!("{error:#}")))
    }

    fn try_to_sample(
        &self,
        Libraries(driver, cupti): Libraries,
        output: &mut [u8],
    ) -> Result<SampledRun> {
        let (mut kernel, shape) = self.convert()?;
        ensure!(kernel.module.has_lines(), "the compiler gave no lines");
        let places = conversion::number_places(&mut kernel.module);
        let (launches, cycles) = self.plan()?;
        let context = self.context(driver)?;
        let mut sampler = PcSampler::new(&cupti, &context, cycles)?;
        let loaded = CudaLaunch::new(&context, &kernel, shape, self.launch, self.allocations)?;
        let lines = sampler.sample(&self.launch.kernel, || {
            let end = clock::now() + 3 * BUDGET;
            let mut in_time = (0..launches).take_while(|&done| done == 0 || clock::now() < end);
            in_time.try_for_each(|_| loaded.run(&self.built.writable))
        })?;
        loaded.download(self.launch, output)?;
        sampled_run(&places, lines)
    }

    fn convert(&self) -> Result<(CudaKernel, LaunchShape)> {
        let Self { queue, launch, variant, .. } = *self;
        let module = ptx_build::with_lines(queue.context(), &variant.build, &launch.kernel)?;
        let (shape, registers) = shape::observe(queue, &variant.grid, launch.offset.as_deref())?;
        Ok((conversion::convert(module, launch, registers)?, shape))
    }

    fn context(&self, driver: Driver) -> Result<Context> {
        Context::open(driver, self.device.uuid.as_deref(), self.device.pci_address.as_deref())
    }

    /// The number of launches, and about the cycles that they take on all multiprocessors together.
    fn plan(&self) -> Result<(u64, u64)> {
        let sizes = LaunchSizes::new(&self.variant.grid, self.launch.offset.as_deref());
        let kernel_ns = timing::launch(self.queue, &self.built.kernel, sizes)?.best_ns();
        let restored =
            self.built.writable.iter().map(|&index| self.launch.allocations[index].bytes);
        let restore_ns = restored.sum::<u64>() / RESTORED_BYTES_PER_NANOSECOND;
        let launches = (BUDGET / (kernel_ns + restore_ns + LAUNCH_OVERHEAD)).max(1);
        let multiprocessors = self.queue.context().limits().compute_units as u64;
        Ok((launches, launches * kernel_ns * CYCLES_PER_NANOSECOND * multiprocessors))
    }
}

/// `places` is by the number of a line.
fn sampled_run(places: &[CodePlace], lines: LineSamples) -> Result<SampledRun> {
    let samples = |reasons: BTreeMap<&str, u64>| {
        let mut stalls =
            Vec::from_iter(reasons.into_iter().map(|(words, count)| (words.to_owned(), count)));
        stalls.sort_by_key(|&(_, count)| Reverse(count));
        Samples { count: stalls.iter().map(|(_, count)| count).sum(), stalls }
    };
    let place = |line: u32| places.get(line as usize).cloned().unwrap_or_default();
    let places =
        Vec::from_iter(lines.into_iter().map(|(line, reasons)| (place(line), samples(reasons))));
    let total: u64 = places.iter().map(|(_, samples)| samples.count).sum();
    ensure!(total >= LEAST_SAMPLES, "CUPTI took only {total} samples");
    Ok(SampledRun { places, is_optimised: true })
}

fn without_times(error: Error) -> Error {
    match error.downcast_ref::<Advice>() {
        Some(advice) => rejected!("{advice}"),
        None => explain(&error, format!("There is no time by line for this kernel: {error:#}.")),
    }
}

/// After a failed call the drivers may be unsound, and the supervisor should start a new worker.
fn explain(error: &Error, message: String) -> Error {
    let is_sound = !error.is::<Failure>() && !error.is::<driver::Error>();
    if is_sound { rejected!("{message}") } else { anyhow!(message) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::SourceLine;

    #[test]
    fn a_line_has_the_sum_of_its_stalls_and_too_few_samples_are_no_profile() {
        let line = SourceLine { file: String::new(), line: 7 };
        let places = [CodePlace::default(), CodePlace { line, inlined_at: Vec::new() }];
        let lines =
            |waiting| LineSamples::from([(1, [("running", 9), ("waiting", waiting)].into())]);
        let stalls = vec![("waiting".to_owned(), 91), ("running".to_owned(), 9)];
        let run = sampled_run(&places, lines(91)).unwrap();
        assert_eq!(run.places, [(places[1].clone(), Samples { count: 100, stalls })]);
        let refusal = sampled_run(&places, lines(90)).unwrap_err();
        assert_eq!(refusal.to_string(), "CUPTI took only 99 samples");
    }
}
