//! The device's measured peaks, from its stored baseline or measured now.

use serde::Serialize;

use crate::formats::baseline;
use crate::model::Benchmark;
use crate::protocol::Plan;
use crate::supervisor::ReplayWorker;

const WANTED: [&str; 3] = ["memory.global", "compute.fp32", "compute.fp64"];

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Peaks {
    pub bytes_per_second: Option<f64>,
    pub fp32_flops: Option<f64>,
    pub fp64_flops: Option<f64>,
}

/// Calls `before_measuring` if some are missing.
pub fn of(worker: &ReplayWorker, before_measuring: impl FnOnce()) -> Peaks {
    let mut rows = baseline::load(&worker.device);
    let missing = WANTED.into_iter().filter(|name| rows.iter().all(|row| row.name != *name));
    let plans: Vec<_> =
        missing.map(|name| Plan { benchmark: Some(name.to_owned()), ..Plan::full() }).collect();
    if !plans.is_empty() {
        before_measuring();
        let measured = worker.benchmark(plans);
        // Without a cache they are only measured again next time.
        let _ = baseline::store(&worker.device, &measured);
        rows.extend(measured);
    }
    let peak = |name| {
        let median = rows.iter().find(|row| row.name == name).and_then(Benchmark::reliable_median);
        median.filter(|&rate| rate > 0.0).map(|rate| rate * 1e9)
    };
    let [bytes_per_second, fp32_flops, fp64_flops] = WANTED.map(peak);
    Peaks { bytes_per_second, fp32_flops, fp64_flops }
}
