//! Calls, commands and stacks that are older than an attachment, or outlast it.

use std::thread::sleep;
use std::time::Duration;

use crate::job::{self, Job};
use crate::support::{Running, Sandbox, Signal, assert_contains};

/// Returns once every command goes through the twin queue.
fn attach_and_settle(sandbox: &Sandbox, job: &Job) -> Running {
    let cltop = job.attach(sandbox, &["--exact"]);
    sleep(Duration::from_millis(300));
    cltop
}

fn detach(mut cltop: Running) {
    cltop.signal(Signal::SIGINT);
    cltop.finish().success();
}

#[test]
fn an_enqueue_that_blocks_on_the_twin_keeps_its_queue_in_order_and_holds_up_the_detach() {
    let sandbox = job::perturbed(Sandbox::new());
    let mut job = Job::start(&sandbox, "idle");
    job.ask("slow down fills");
    job.ask("note table");
    let cltop = attach_and_settle(&sandbox, &job);
    job.tell("fill");
    job.wait_for_line("in an enqueue", 0);
    detach(cltop);
    job.ask("launch 1000");
    job.wait_until_quiet();
    assert_contains(&job.ask("compare table"), "table restored");
    job.finish();
}

#[test]
fn an_older_user_event_may_fail_behind_the_twin_before_or_after_the_detach() {
    let sandbox = job::perturbed(Sandbox::new());
    for detaches_first in [false, true] {
        let mut job = Job::start(&sandbox, "idle");
        job.ask("block a new queue");
        let mut cltop = Some(attach_and_settle(&sandbox, &job));
        job.ask("launch behind it");
        if let Some(cltop) = cltop.take_if(|_| detaches_first) {
            detach(cltop);
        }
        assert_contains(&job.ask("fail it"), &"failed\n".repeat(4));
        job.ask("launch 1000");
        job.finish();
    }
}

#[test]
fn the_only_thread_may_be_on_a_tiny_stack_and_new_threads_get_tiny_ones() {
    let sandbox = job::without_driver_threads();
    let mut job = Job::start(&sandbox, "idle");
    job.tell("wait on a tiny stack");
    job.wait_for_line("on a tiny stack", 0);
    detach(job.attach(&sandbox, &[]));
    job.finish();
}
