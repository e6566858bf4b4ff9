//! cltop at a usual size and at ten times it, and over a long run. Every count is checked.
//!
//!     cargo bench --bench scale [-- NAME...]
//!
//! Without names it runs all but `soak`, which takes 20 minutes.

#[path = "../../tests/drivers/faulty_pocl/mod.rs"]
mod faulty_pocl;
#[path = "../../tests/faults/flood.rs"]
mod flood;
#[path = "../../tests/faults/load.rs"]
mod load;
#[path = "../../tests/faults/scale.rs"]
mod scale;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use scale::{Job, SMALLEST};

const MEGABYTE: f64 = 1e6;
const MOST_MEGABYTES: f64 = 300.0;
/// Ten times the job may take this many times as long, which allows for noise.
const MOST_TIME_RATIO: f64 = 15.0;
/// Memory that grows by less counts as flat.
const FLAT_MEGABYTES: f64 = 5.0;

/// The job at 1 or at 10 times its usual size.
type Growing = fn(u64) -> Job;

const JOBS: [(&str, Growing); 6] = [
    ("launches", |n| Job { launches: n * 1_000_000, ..SMALLEST }),
    ("buffers", |n| Job { buffers: n * 100_000, ..SMALLEST }),
    ("kernels", |n| Job { kernels: n * 1_000, launches: n * 20_000, ..SMALLEST }),
    ("threads", |n| Job { threads: n * 64 / 10, launches: n * 60_000, ..SMALLEST }),
    ("children", |n| Job { children: n * 20, launches: 100, buffers: 10, ..SMALLEST }),
    ("together", |n| Job {
        launches: n * 20_000,
        kernels: n * 1_500,
        threads: n * 64 / 10,
        buffers: n * 100_000,
        children: 0,
    }),
];

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / MEGABYTE
}

fn judge(target: &str, is_met: bool) -> bool {
    println!("  {}: {target}", if is_met { "met" } else { "MISSED" });
    is_met
}

fn grows_no_faster([usual, large]: [(f64, u64); 2]) -> bool {
    judge("time grows no faster than the job", large.0 <= MOST_TIME_RATIO * usual.0)
        & judge("cltop stays within 300 MB", megabytes(large.1) <= MOST_MEGABYTES)
}

fn is_flat(whose: &str, growth: u64) -> bool {
    let growth = megabytes(growth);
    judge(&format!("{whose} memory is flat: {growth:.1} MB more"), growth < FLAT_MEGABYTES)
}

fn measure(name: &str, job: Growing) -> bool {
    let [usual, large] = [1, 10].map(|times| {
        let outcome = job(times).trace();
        println!(
            "{name} x{times}: {:.1} s, cltop {:.0} MB, program {:.0} MB, {} kernel rows, {} buffer \
             rows, {} records dropped",
            outcome.seconds,
            megabytes(outcome.cltop_bytes),
            megabytes(outcome.program_bytes),
            outcome.kernel_rows,
            outcome.buffer_rows,
            outcome.dropped_records,
        );
        outcome
    });
    let is_linear = grows_no_faster([&usual, &large].map(|it| (it.seconds, it.cltop_bytes)));
    if name != "launches" {
        return is_linear;
    }
    // The usual job ends before the timeline is full and before the first checkpoint.
    let [cltop, program] = large.late_growth;
    is_linear & is_flat("in the second half, cltop's", cltop) & is_flat("the program's", program)
}

fn measure_output() -> bool {
    let [usual, large] = [10, 100].map(|printed| {
        let (seconds, peak) = flood::print(printed * MEGABYTE as u64);
        println!("output {printed} MB: {seconds:.1} s, cltop {:.0} MB", megabytes(peak));
        (seconds, peak)
    });
    grows_no_faster([usual, large]) & is_flat("cltop's", large.1.saturating_sub(usual.1))
}

fn main() -> ExitCode {
    let Some(mut names) = support::benchmark_arguments() else { return ExitCode::SUCCESS };
    if names.is_empty() {
        names.extend(JOBS.iter().map(|job| job.0).chain(["output"]).map(str::to_owned));
    }
    let mut are_met = true;
    for name in &names {
        are_met &= match (name.as_str(), JOBS.iter().find(|job| job.0 == name)) {
            ("soak", _) => soak::run(),
            ("output", _) => measure_output(),
            (_, Some(&(_, job))) => measure(name, job),
            (_, None) => panic!("{name} is not soak, output or one of {:?}", JOBS.map(|job| job.0)),
        };
    }
    ExitCode::from(u8::from(!are_met))
}
