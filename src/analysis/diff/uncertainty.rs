//! How far the figure of a single run could be from that of an equal run, as a fraction of it.
//!
//! Noise shrinks with more samples. Drift does not: clocks, memory placement and neighbours shift
//! all of one run's samples together.

use crate::model::{Distribution, Stratum};

/// Standard errors in a 99% interval. With 95%, a program of twenty kernels would always "change".
const Z_99: f64 = 2.576;
/// Student's t for a 95% interval with 7 degrees of freedom. A run has only one time per step.
const T_95_OF_GROUPS: f64 = 2.365;
/// The tracer times each of a series' first commands, and then a sample.
const FIRST_COMMANDS: u64 = 64;
/// With fewer samples, not even the least and the greatest bound a median with 99% confidence.
pub(super) const ENOUGH_SAMPLES: u64 = 8;
/// What one sample is assumed to be off by when there are too few to tell.
const SINGLE_SAMPLE_NOISE: f64 = 0.2;
/// A first command also pays for cold caches and lazy allocation.
const COLD_START_NS: f64 = 100_000.0;

/// Kernels on a device of their own.
pub const DEVICE_DRIFT: f64 = 0.02;
/// Whatever shares the host's cores or memory: CPU devices, transfers and launch latency.
pub const HOST_DRIFT: f64 = 0.10;
/// Starting up and compiling depend on the file cache, the driver's cache and the device's state.
pub const START_UP_DRIFT: f64 = 0.5;
/// A run's wall time is one sample, which a few scheduling delays or disk reads move by this much.
pub const RUN_DRIFT_NS: f64 = 100e6;
/// A command on the host can lose its core for a time slice of the scheduler, however short it is.
pub const TIME_SLICE_NS: f64 = 10e6;
/// The cost of starting and timestamping a command drifts too, whatever its length: from run to
/// run, one tiny kernel's median on an H100 lay between 3.2 and 4.3 µs.
const COMMAND_DRIFT_NS: f64 = 1200.0;

/// Never more than a doubling, so that many more of the very shortest commands still show.
pub fn of_each_command(duration_ns: u64) -> f64 {
    (COMMAND_DRIFT_NS / duration_ns as f64).min(1.0)
}

/// Kish's effective sample size. Where few commands after the first were timed, those few carry
/// nearly all the weight.
pub fn effective_samples(timed: u64, count: u64) -> u64 {
    if timed >= count || timed <= ENOUGH_SAMPLES {
        return timed;
    }
    let first = FIRST_COMMANDS.min(timed - 1);
    let squared_weights = first as f64 + ((count - first) as f64).powi(2) / (timed - first) as f64;
    (((count as f64).powi(2) / squared_weights) as u64).max(ENOUGH_SAMPLES)
}

/// From the standard error of a trimmed mean, which is that of the winsorized values (Tukey and
/// McLaughlin, 1963). `values` are in rising order.
pub fn of_interquartile_mean(values: &[u64]) -> Option<f64> {
    let (count, trimmed) = (values.len(), values.len() / 4);
    let (low, high) = (*values.get(trimmed)?, values[count - 1 - trimmed]);
    let winsorized: Distribution = values.iter().map(|value| *value.clamp(&low, &high)).collect();
    let error =
        winsorized.standard_deviation()? * (count as f64).sqrt() / (count - 2 * trimmed) as f64;
    let mean = winsorized.mean()?;
    Some(widen_for_small_sample(T_95_OF_GROUPS * error / mean, count as u64, mean))
}

/// From the distribution-free interval between two order statistics (Conover, Practical
/// Nonparametric Statistics, 3.2), in its normal approximation.
pub fn of_median(durations: &Distribution, samples: u64) -> Option<f64> {
    let half_width = Z_99 * 0.5 / (samples as f64).sqrt();
    let median = durations.median()? as f64;
    let (low, high) = (
        durations.quantile(0.5 - half_width)? as f64,
        durations.quantile(0.5 + half_width)? as f64,
    );
    Some(widen_for_small_sample((median - low).max(high - median) / median, samples, median))
}

/// From the standard error of the mean.
pub fn of_total(durations: &Distribution, samples: u64) -> Option<f64> {
    let mean = durations.mean()?;
    let error = durations.standard_deviation()? / (samples as f64).sqrt();
    Some(widen_for_small_sample(Z_99 * error / mean, samples, mean))
}

/// In nanoseconds. Commands of other sizes take other times in every run, which is no noise.
pub fn of_stratum_ns(Stratum { count, timed, running, .. }: Stratum) -> Option<f64> {
    Some(of_total(running, effective_samples(timed, count))? * running.mean()? * count as f64)
}

fn widen_for_small_sample(noise: f64, samples: u64, typical_ns: f64) -> f64 {
    match samples {
        ENOUGH_SAMPLES.. => noise,
        _ => {
            noise.max((SINGLE_SAMPLE_NOISE + COLD_START_NS / typical_ns) / (samples as f64).sqrt())
        }
    }
}

/// For a figure that comes without its histogram.
pub fn without_histogram(samples: u64) -> f64 {
    SINGLE_SAMPLE_NOISE / (samples.max(1) as f64).sqrt()
}
