//! Attaches and detaches at random moments. benchmarks/attach.rs runs many more cycles.

use std::thread::sleep;
use std::time::Duration;

use crate::job::{self, Job};
use crate::support::{Run, Sandbox, is_alive, status_bytes};

pub const MODES: [&str; 8] =
    ["spin", "allocate", "sleep", "signals", "threads", "callbacks", "blocked", "exec"];
/// A program may be nearly always in `malloc`, or be anywhere between `exec` and its first call.
const PASSING_REFUSALS: [&str; 5] =
    ["safe point", "just called exec", "no OpenCL loaded", "loaded no driver", "cannot intercept"];
const MAX_REFUSALS_IN_A_ROW: usize = 1000;

pub fn sandbox_for(mode: &str) -> Sandbox {
    let has_threads = ["threads", "callbacks", "blocked", "exec"].contains(&mode);
    job::perturbed(if has_threads { Sandbox::new() } else { job::without_driver_threads() })
}

/// Attaches `count` times, and says how often it was refused besides.
pub fn run(sandbox: &Sandbox, job: &Job, count: usize, random: &mut fastrand::Rng) -> usize {
    let mut attaches = |_| {
        sleep(Duration::from_micros(random.u64(..20_000)));
        let duration = format!("--duration=0.{:03}", random.u32(1..150));
        let mut command = job.attach_command(sandbox, &[&duration]);
        command.args(random.bool().then_some("--exact"));
        // Listing the devices would be most of cltop's work.
        let cltop = command.env("OCL_ICD_VENDORS", sandbox.path("data")).run();
        assert!(is_alive(job.pid), "it has ended:\n{}\n{}", job.running.stdout(), cltop.stderr);
        let is_refused = PASSING_REFUSALS.iter().any(|words| cltop.stderr.contains(words));
        cltop.exits_with(is_refused.into()).status.success()
    };
    let refusals = |_| (0..MAX_REFUSALS_IN_A_ROW).position(&mut attaches).expect("an attachment");
    let refusals = (0..count).map(refusals).sum();
    job.wait_until_quiet();
    refusals
}

/// Its resident memory, apart from files' pages.
pub fn memory_bytes(job: &Job) -> u64 {
    ["RssAnon", "RssShmem"].map(|field| status_bytes(job.pid, field).unwrap()).iter().sum()
}

/// What it has allocated and not freed, at the least of several looks.
pub fn heap_bytes(job: &mut Job) -> u64 {
    let look = |_| job.ask("measure heap").lines().find_map(|line| line.parse().ok()).unwrap();
    (0..10).map(look).min().unwrap()
}
