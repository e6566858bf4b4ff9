//! Drivers that crash, hang or print while devices are listed.

use opencl_sys::{CL_DEVICE_MAX_CLOCK_FREQUENCY, CL_DEVICE_NAME};

use crate::script::{Fault, Script};
use crate::support::{Run, Sandbox, Signal, assert_contains, is_alive, wait_for, wait_until};
use crate::{devices_json, field_values, only_problem};

fn beside_a_working_driver(bad: &Script) -> Sandbox {
    let (sandbox, _) = Script::card("Sound card").alone();
    bad.install(&sandbox, "bad");
    sandbox
}

#[test]
fn a_driver_that_fails_to_list_platforms_is_named_and_the_others_appear() {
    for (fault, what) in [
        (Fault::Crash, "crashed (SIGSEGV) in clGetPlatformIDs"),
        (Fault::Exit(7), "exited (status 7) in clGetPlatformIDs"),
        (Fault::Hang, "hung in clGetPlatformIDs (no answer for 6.00 s)"),
    ] {
        let sandbox =
            beside_a_working_driver(&Script::card("Bad").in_call("clGetPlatformIDs", fault));
        let snapshot = devices_json(&sandbox);
        assert_eq!(field_values(&snapshot["devices"], "name"), ["Sound card"]);
        assert_contains(&only_problem(&snapshot), "vendors/bad.icd: ");
        assert_contains(&only_problem(&snapshot), what);
        assert_eq!(sandbox.files("tmp"), [""; 0]);
    }
}

#[test]
fn pocl_appears_beside_a_crashing_driver_under_nvidias_loader_too() {
    let mut sandbox = Sandbox::new();
    sandbox.use_nvidias_loader();
    Script::card("Bad").in_call("clGetPlatformIDs", Fault::Crash).install(&sandbox, "bad");
    let snapshot = devices_json(&sandbox);
    assert_eq!(field_values(&snapshot["devices"], "type"), ["cpu"]);
    assert_contains(&only_problem(&snapshot), "vendors/bad.icd: ");
}

#[test]
fn of_two_drivers_that_only_fail_together_one_is_kept() {
    let sandbox = Sandbox::with_drivers(&[]);
    for name in ["one", "two"] {
        Script::card(name).in_call("clGetPlatformIDs", Fault::Conflict).install(&sandbox, name);
    }
    let snapshot = devices_json(&sandbox);
    let [kept] = field_values(&snapshot["devices"], "name")[..] else { panic!("{snapshot:#}") };
    assert_contains(&only_problem(&snapshot), "works alone, but beside");
    assert!(!only_problem(&snapshot).contains(&format!("{kept}.icd")));
}

#[test]
fn a_failing_query_is_named_and_the_device_is_still_listed() {
    for (fault, quirk, what) in
        [(Fault::Crash, "query-crash", "crashed (SIGSEGV)"), (Fault::Hang, "query-hang", "hung")]
    {
        let bad = Script::card("Flaky").in_query(CL_DEVICE_MAX_CLOCK_FREQUENCY, fault);
        let sandbox = beside_a_working_driver(&bad);
        let snapshot = sandbox.run(&["devices", "flaky", "--json"]).success().json();
        let device = &snapshot["devices"][0];
        assert_eq!(device["global_memory_bytes"], 1 << 30);
        assert_eq!(field_values(&device["quirks"], "name"), [quirk]);
        let place = format!("{what} in clGetDeviceInfo(CL_DEVICE_MAX_CLOCK_FREQUENCY)");
        assert_contains(&only_problem(&snapshot), &place);
        assert_contains(&only_problem(&snapshot), "vendors/bad.icd: ");
    }
}

#[test]
fn what_a_driver_prints_reaches_neither_stream() {
    let script = Script::card("Talker").in_query(CL_DEVICE_NAME, Fault::Print(20_000));
    let output = script.alone().0.run(&["devices", "--json"]).success();
    assert_eq!(field_values(&output.json()["devices"], "name"), ["Talker"]);
    assert_eq!(output.stderr, "");
}

#[test]
fn a_crashing_drivers_last_output_is_quoted_as_text() {
    let script = Script::card("Bad")
        .in_call("clGetPlatformIDs", Fault::Print(3))
        .in_call("clGetPlatformIDs", Fault::Crash);
    let output = script.alone().0.run(&["devices"]).exits_with(1);
    assert_contains(&output.stderr, "it last printed “?[2Jdriver chatter 2”");
}

#[test]
fn no_worker_outlives_cltop_however_it_ends() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        let (mut sandbox, log) = Script::card("Bad")
            .in_call("clGetPlatformIDs", Fault::Spawn)
            .in_call("clGetPlatformIDs", Fault::Hang)
            .alone();
        sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "600");
        let mut cltop = sandbox.cltop(&["devices"]).start();
        let helper = wait_for("the driver's helper", || log.callers("helper").pop());
        let worker = log.callers("clGetPlatformIDs")[0];
        assert_ne!(worker, cltop.pid());
        cltop.signal(signal);
        cltop.finish();
        wait_until("the worker's end", || !is_alive(worker));
        wait_until("the end of the driver's helper", || !is_alive(helper));
    }
}

#[test]
fn no_directory_stays_when_cltop_is_killed_while_drivers_are_tried_alone() {
    let (mut sandbox, _) = Script::card("Sound card").alone();
    let log = Script::card("Bad").in_call("clGetPlatformIDs", Fault::Hang).install(&sandbox, "bad");
    sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "600");
    let cltop = sandbox.cltop(&["devices"]).start();
    wait_until("the second try", || {
        log.callers("clGetPlatformIDs").len() == 2 && sandbox.files("tmp").len() == 1
    });
    cltop.signal(Signal::SIGKILL);
    wait_until("the directory's removal", || sandbox.files("tmp").is_empty());
}

#[test]
fn a_bad_timeout_is_reported_and_the_usual_one_holds() {
    let (mut sandbox, _) = Script::card("Card").alone();
    sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "soon");
    assert_contains(&only_problem(&devices_json(&sandbox)), "\"soon\" is not a number of seconds");
}
