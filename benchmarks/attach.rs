//! The targets for attaching, on PoCL. It needs the right to ptrace, and `speed` an idle machine.
//!
//!     cargo bench --bench attach [-- speed | -- cycles [COUNT [SEED]]]

#![allow(dead_code, reason = "it uses a part of the tests' helpers")]

#[path = "../tests/attach/cycles.rs"]
mod cycles;
#[path = "../tests/attach/job.rs"]
mod job;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use job::Job;
use support::{CLTOP, Sandbox, Signal, compile, wait_for};

const MAX_PAUSE_MS: f64 = 50.0;
const MAX_DETACHED_RATIO: f64 = 1.005;
/// The time while attached over that under `cltop run`. They should be equal, within the noise.
const MAX_ATTACHED_RATIO: f64 = 1.03;
/// In the second half of the cycles. The program's own use moves by this much.
const MAX_GROWTH_BYTES: f64 = 65_536.0;
const DEFAULT_CYCLES: usize = 5_000;
const TURNS: usize = 301;

fn main() -> ExitCode {
    let Some(arguments) = support::benchmark_arguments() else { return ExitCode::SUCCESS };
    let number = |index: usize| arguments.get(index).map(|it| it.parse().expect("a number"));
    let (has_speed, has_cycles) = match arguments.first().map(String::as_str) {
        None => (true, true),
        Some("speed") => (true, false),
        Some("cycles") => (false, true),
        Some(other) => panic!("{other} is neither `speed` nor `cycles`"),
    };
    let mut random = fastrand::Rng::with_seed(number(2).unwrap_or(1) as u64);
    let mut has_missed = false;
    let mut report = |what: &str, value: f64, limit: f64| {
        has_missed |= value > limit;
        let verdict = if value > limit { "MISSED" } else { "met" };
        println!("{what:<46}{value:>12.3}  at most {limit:<8}{verdict}");
    };

    if has_speed {
        report("longest pause, ms", longest_pause_ms(&mut random), MAX_PAUSE_MS);
        let [attached, detached] = costs();
        report("attached, over cltop run", attached, MAX_ATTACHED_RATIO);
        report("detached, over untraced", detached, MAX_DETACHED_RATIO);
    }
    if has_cycles {
        let half = number(1).unwrap_or(DEFAULT_CYCLES).div_ceil(2 * cycles::MODES.len());
        // Side by side, they take less time, and threads are preempted at more points.
        let runs = cycles::MODES.map(|mode| {
            let random = random.fork();
            let run = std::thread::Builder::new().name(mode.into());
            (mode, run.spawn(move || endure(mode, half, random)).unwrap())
        });
        for (mode, run) in runs.map(|(mode, run)| (mode, run.join())) {
            let Ok((refusals, growth)) = run else { return ExitCode::FAILURE };
            println!("{mode}: right after {} cycles and {refusals} refusals", 2 * half);
            for (what, bytes) in
                ["heap in use", "resident memory"].iter().zip(growth.iter().flatten())
            {
                report(
                    &format!("  {what}, bytes grown in the last {half}"),
                    *bytes,
                    MAX_GROWTH_BYTES,
                );
            }
        }
    }
    ExitCode::from(u8::from(has_missed))
}

/// Gives the refusals, and the growth in the second half. That means nothing after an `exec`.
fn endure(mode: &str, half: usize, mut random: fastrand::Rng) -> (usize, Option<[f64; 2]>) {
    let sandbox = cycles::sandbox_for(mode);
    let (mut job, mut refusals) = (Job::start(&sandbox, mode), 0);
    let [before, after] = [(); 2].map(|()| {
        refusals += cycles::run(&sandbox, &job, half, &mut random);
        [cycles::heap_bytes(&mut job), cycles::memory_bytes(&job)].map(|bytes| bytes as f64)
    });
    job.finish();
    (refusals, (mode != "exec").then(|| [0, 1].map(|at| after[at] - before[at])))
}

/// The longest round of a program whose only thread is the one injected into. A round takes 1 ms.
fn longest_pause_ms(random: &mut fastrand::Rng) -> f64 {
    let sandbox = job::without_driver_threads();
    let longest_round = |_| {
        let job = Job::start(&sandbox, "launch");
        cycles::run(&sandbox, &job, 3, random);
        job.finish().split_whitespace().nth_back(1).unwrap().parse().unwrap()
    };
    (0..10).map(longest_round).fold(0.0, f64::max)
}

/// Four processes that launch tiny kernels take short turns, so that all meet the same noise.
fn costs() -> [f64; 2] {
    let sandbox = Sandbox::new();
    let workload = compile::program("../benchmarks/overhead/workload.c", &["-O2", "-lOpenCL"]);
    let mut jobs = [&[][..], &[CLTOP, "run", "--no-tui"], &[], &[]].map(|launcher| {
        let mut shell = sandbox.command("sh");
        Job::of(shell.args(["-c", "echo ready; exec \"$@\"", "sh"]).args(launcher).arg(&workload))
    });
    jobs.iter_mut().for_each(|job| _ = take_turn(job));
    let [_stays, mut leaves] = [2, 3].map(|at| jobs[at].attach(&sandbox, &[]));
    jobs.iter_mut().for_each(|job| _ = take_turn(job));
    leaves.signal(Signal::SIGINT);
    leaves.finish().success();

    let turns: Vec<_> = (0..TURNS).map(|_| jobs.each_mut().map(take_turn)).collect();
    [(2, 1), (3, 0)].map(|(measured, base)| {
        let mut ratios: Vec<_> = turns.iter().map(|turn| turn[measured] / turn[base]).collect();
        *ratios.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1
    })
}

/// Nanoseconds for each launch.
fn take_turn(job: &mut Job) -> f64 {
    let before = job.running.stdout().len();
    job.tell("batches 40 1");
    wait_for("a turn", || job.running.stdout()[before..].split_once(' ')?.0.parse().ok())
}
