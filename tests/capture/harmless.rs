//! The program carries on, whatever it is doing and whatever becomes of cltop.

use crate::support::{Driver, Run, Sandbox, Signal, assert_contains, wait_until};
use crate::{captures, launches, replay, trace};

#[test]
fn a_launch_behind_a_user_event_is_passed_over() {
    for driver in [Driver::Pocl, Driver::Oclgrind] {
        let sandbox = Sandbox::with_drivers(&[driver]);
        let run = trace(&sandbox, &["--capture", "add"], &["gated", "0"]).exits_with(1);
        assert_contains(&run.stderr, "cannot capture add: a user event was unset");
        let run = trace(&sandbox, &["--capture", "add"], &["gated", "2"]).success();
        assert_contains(&run.stderr, "saved launch 2 of add");
        assert_contains(&run.stderr, "At launch 1, a user event was unset");
    }
}

#[test]
fn a_launch_is_captured_after_what_it_waits_for_on_another_queue() {
    let sandbox = Sandbox::new();
    trace(&sandbox, &["--capture", "add:6"], &["unordered"]).success();
    replay(&sandbox, "add.clcap");
}

#[test]
fn threads_that_share_the_queue_carry_on() {
    let sandbox = Sandbox::new();
    trace(&sandbox, &["--capture", "count:300"], &["threads"]).success();
    replay(&sandbox, "count.clcap");
}

#[test]
fn a_callback_that_frees_svm_does_not_hold_up_the_drivers_only_thread() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_MAX_PTHREAD_COUNT", "1");
    for is_enqueued in ["0", "1"] {
        let run = trace(&sandbox, &["--capture", "handshake"], &["freed", is_enqueued]).success();
        assert_eq!(run.stdout, "0 allocations are left\n");
        assert_contains(&run.stderr, "saved launch 1 of handshake");
    }
}

#[test]
fn svm_is_freed_only_after_a_copy_that_the_capture_gave_up_on() {
    let run = trace(&Sandbox::new(), &["--capture", "handshake"], &["freed-behind-gate"]);
    assert_eq!(run.stdout, "0 allocations are left\n");
    assert_contains(&run.exits_with(1).stderr, "a user event was unset");
}

#[test]
fn the_pause_is_kept_apart_from_the_programs_time() {
    let sandbox = Sandbox::new();
    trace(&sandbox, &["--capture", "count:5", "-o", "run.json"], &["count", "20"]).success();
    let process = &sandbox.read_json("run.json")["processes"][0];
    let pauses = &process["evidence"]["overheads"]["pauses"];
    assert!(pauses["between_ns"].as_u64() > Some(0) && pauses["after_ns"] == 0, "{pauses}");
}

#[test]
fn the_program_outlives_a_cltop_that_is_killed_while_it_waits() {
    let sandbox = Sandbox::new();
    let arguments = ["run", "--capture", "count:2", "--", &launches(), "orphaned"];
    let cltop = sandbox.cltop(&arguments).start();
    wait_until("the first launch", || cltop.stdout().contains("waiting for go"));
    cltop.signal(Signal::SIGSTOP);
    sandbox.write("go", "");
    cltop.signal(Signal::SIGKILL);
    wait_until("the program's result", || cltop.stdout().contains("counted 4"));
    assert_eq!(captures(&sandbox, "."), [""; 0]);
}
