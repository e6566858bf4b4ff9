//! Attaches and detaches at random moments. benchmarks/attach.rs runs many more cycles.

use std::thread::sleep;
use std::time::Duration;

use crate::job::{self, Job};
use crate::support::{Sandbox, Signal, status_bytes};

pub const MODES: [&str; 5] = ["spin", "allocate", "sleep", "signals", "threads"];

pub fn sandbox_for(mode: &str) -> Sandbox {
    if mode == "threads" { Sandbox::new() } else { job::without_driver_threads() }
}

pub fn run(sandbox: &Sandbox, job: &Job, count: usize, random: &mut fastrand::Rng) {
    for _ in 0..count {
        sleep(Duration::from_micros(random.u64(..20_000)));
        let mut cltop = job.attach(sandbox, if random.bool() { &["--exact"] } else { &[] });
        sleep(Duration::from_millis(random.u64(..120)));
        cltop.signal(Signal::SIGINT);
        cltop.finish().success();
    }
    job.wait_until_quiet();
}

/// Its resident memory, apart from files' pages.
pub fn memory_bytes(job: &Job) -> u64 {
    ["RssAnon", "RssShmem"].map(|field| status_bytes(job.pid, field).unwrap()).iter().sum()
}
