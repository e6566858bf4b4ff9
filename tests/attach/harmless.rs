//! Whatever cltop does or suffers, the program goes on as it would have.

use std::thread::sleep;
use std::time::Duration;

use crate::job::{self, Job};
use crate::support::{Driver, Sandbox, Signal, assert_contains};
use crate::{cycles, launches};

#[test]
fn programs_of_each_kind_stay_right_through_attachments_at_random_moments() {
    let mut random = fastrand::Rng::with_seed(12);
    for mode in cycles::MODES {
        let sandbox = cycles::sandbox_for(mode);
        let job = Job::start(&sandbox, mode);
        cycles::run(&sandbox, &job, 4, &mut random);
        job.finish();
    }
}

#[test]
fn nothing_piles_up_from_one_attachment_to_the_next() {
    let (sandbox, mut random) = (cycles::sandbox_for("launch"), fastrand::Rng::with_seed(12));
    let mut job = Job::start(&sandbox, "launch");
    cycles::run(&sandbox, &job, 3, &mut random);
    let before = (job.descriptors(), cycles::memory_bytes(&job), cycles::heap_bytes(&mut job));
    cycles::run(&sandbox, &job, 8, &mut random);
    assert_eq!(job.descriptors(), before.0);
    assert!(!job.maps().contains("memfd:cltop ("));
    // One tracer's own tables take more than this.
    assert!(cycles::memory_bytes(&job) < before.1 + (256 << 10));
    assert!(cycles::heap_bytes(&mut job) < before.2 + 4096);
    job.finish();
}

#[test]
fn a_detach_restores_the_table_once_the_events_of_that_time_are_released() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let sandbox = Sandbox::with_drivers(&[driver]);
        let mut job = Job::start(&sandbox, "idle");
        job.ask("launch 1000");
        let references = job.ask("count references");
        job.ask("note table");
        let mut cltop = job.attach(&sandbox, &["--exact"]);
        sleep(Duration::from_millis(300));
        job.ask("keep events");
        cltop.signal(Signal::SIGTERM);
        cltop.finish().success();
        assert_contains(&job.ask("compare table"), "table changed");

        job.ask("release events");
        job.wait_until_quiet();
        assert_contains(&job.ask("compare table"), "table restored");
        job.ask("launch 1000");
        assert_eq!(job.ask("count references"), references, "{driver:?}");
        job.finish();
    }
}

#[test]
fn the_tracer_goes_quiet_when_cltop_is_killed() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "launch");
    job.ask("note table");
    job.attach(&sandbox, &[]).signal(Signal::SIGKILL);
    job.wait_until_quiet();
    assert_contains(&job.ask("compare table"), "table restored");
    assert!(launches(&job.sample(&sandbox)) > 0);
    job.finish();
}

/// `nap` leaves out `epoll_wait`, which the kernel fails at any stop that nobody is left to undo.
#[test]
fn cltop_may_be_killed_at_each_step_of_the_injection() {
    let sandbox = job::without_driver_threads();
    let gets_through = |&step: &usize| {
        let job = Job::start(&sandbox, ["idle", "nap", "spin"][step % 3]);
        let status = job.attach_with_mishap(&sandbox, "kill", step).status;
        job.finish();
        status.success()
    };
    let steps = (1..200).find(gets_through);
    assert!(steps > Some(10), "{steps:?}");
}

#[test]
fn the_program_may_call_exec_at_any_step_of_the_injection() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "idle");
    for step in [1, 2, 3, 4, 5, 8, 13, 21] {
        let refusal = job.attach_with_mishap(&sandbox, "exec", step).exits_with(1);
        assert_contains(&refusal.stderr, "it has just called exec");
        job.ask("launch 1000");
    }
    job.finish();
}

#[test]
fn the_program_may_fork_and_change_its_user_meanwhile() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "launch");
    let mut cltop = job.attach(&sandbox, &[]);
    job.ask("fork");
    job.ask("setuid");
    job.finish();
    assert_contains(&cltop.finish().success().stderr, "exited with status 0");
}
