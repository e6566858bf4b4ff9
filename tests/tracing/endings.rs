//! Exit statuses, signals, streams and child processes.

use std::fs::File;

use serde_json::json;

use crate::faulty_pocl;
use crate::support::{CLTOP, Run, Sandbox, Signal, Terminal, assert_contains, wait_until};
use crate::trace::{
    SNAPSHOT, Trace, built, command, program, trace, trace_unchanged, waiting_program,
};

#[test]
fn however_it_ends_the_status_passes_and_the_report_is_whole() {
    let sandbox = Sandbox::new();
    let killed = |signal: i32| (128 + signal, json!({"how": "killed", "signal": signal}));
    let exited = |status: i32| (status, json!({"how": "exited", "status": status}));
    for (scenario, (status, ending)) in [
        (["return", "5"], exited(5)),
        (["_exit", "6"], exited(6)),
        (["raise", "9"], killed(9)),
        (["crash", ""], killed(11)),
        (["abort", ""], killed(6)),
    ] {
        let finished = command(&sandbox, &[&program("endings")]).args(scenario).run();
        let traced = Trace::of(&sandbox, finished.exits_with(status));
        assert_eq!(traced.process()["ending"], ending);
        assert_eq!(
            [&traced.kernel("count")["launches"], &traced.kernel("count")["timed"]],
            [10, 10]
        );
        assert_eq!(traced.process()["peak_bytes"], 8);
        let row = traced.stderr.lines().find(|line| line.starts_with("count ")).unwrap();
        assert_eq!(row.split_whitespace().nth(1), Some("10"));
    }
}

#[test]
fn a_program_that_cannot_start_gives_the_shells_statuses() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "no program");
    assert_contains(&sandbox.run(&["run", "--", "absent"]).exits_with(127).stderr, "absent");
    assert_contains(&sandbox.run(&["run", "--", "./text"]).exits_with(126).stderr, "./text");
    sandbox.run(&["run", "--"]).exits_with(2);
}

#[test]
fn streams_and_arguments_are_the_programs_own() {
    let sandbox = Sandbox::new();
    let input = File::open(sandbox.write("input", "typed\n")).unwrap();
    let script = ["run", "sh", "-c", "cat; echo \"$@\"; echo complaint >&2", "sh", "-o", "--exact"];
    let finished = sandbox.cltop(&script).stdin(input).run().success();
    assert_eq!(finished.stdout, "typed\n-o --exact\n");
    assert!(finished.stderr.starts_with("complaint\n"));
}

#[test]
fn a_crash_in_the_driver_names_the_call() {
    let sandbox = faulty_pocl::sandbox(&[("CRASH", "clCreateKernelsInProgram")]);
    let finished = command(&sandbox, &[&program("endings"), "unbuilt"]).run().exits_with(139);
    let traced = Trace::of(&sandbox, finished);
    assert_eq!(traced.process()["last_calls"], json!(["clCreateKernelsInProgram"]));
    assert_contains(&traced.stderr, "Last call   clCreateKernelsInProgram");
}

#[test]
fn a_signal_to_cltop_reaches_the_program() {
    let sandbox = Sandbox::new();
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        // Tests that run in the background inherit an ignored SIGINT.
        let cltop = ["--default-signal", CLTOP, "run", "-o", SNAPSHOT, &program("endings"), "wait"];
        let mut running = sandbox.command("env").args(cltop).start();
        waiting_program(&running);
        running.signal(signal);
        let finished = running.finish();
        // After an interrupt, cltop too dies by the signal.
        let code = (signal != Signal::SIGINT).then_some(128 + signal as i32);
        assert_eq!(finished.status.code(), code);
        assert_eq!(Trace::of(&sandbox, finished).launches(), [10]);
    }
}

#[test]
fn ctrl_c_reaches_the_program_once_and_cltop_stays_for_the_report() {
    let sandbox = Sandbox::new();
    let mut terminal =
        Terminal::spawn(command(&sandbox, &[&program("endings"), "handle", "2"]), 100, 50);
    terminal.wait_for("waiting for go");
    terminal.send("\x03");
    terminal.wait_for("got signal 2");
    sandbox.write("go", "");
    assert_eq!(terminal.wait_for_exit().code(), Some(0));
    assert_eq!(terminal.text().matches("got signal").count(), 1);
    assert_eq!(sandbox.read_json(SNAPSHOT)["kernels"][0]["launches"], 10);
}

#[test]
fn under_nohup_a_hang_up_ends_neither() {
    let sandbox = Sandbox::new();
    let mut running =
        sandbox.command("nohup").args([CLTOP, "run", &program("endings"), "wait"]).start();
    waiting_program(&running);
    running.signal_group(Signal::SIGHUP);
    sandbox.write("go", "");
    assert_contains(&running.finish().success().stderr, "exited with status 0");
}

#[test]
fn each_launch_counts_once_under_its_own_process() {
    let (sandbox, endings) = (Sandbox::new(), program("endings"));
    assert_eq!(trace(&sandbox, &[&endings, "fork"]).launches(), [15]);
    assert_eq!(trace(&sandbox, &[&endings, "system"]).launches(), [10, 10]);
    assert_eq!(trace(&sandbox, &[&program("early_fork")]).launches(), [0, 10]);

    let script = format!("for n in 1 2 3; do {} launch $n & done; wait", program("commands"));
    let traced = trace(&sandbox, &["sh", "-c", &script]);
    assert_eq!(traced.launches(), [1, 2, 3]);
    let exited = json!({"how": "exited", "status": 0});
    assert!(traced.list("processes").iter().all(|process| process["ending"] == exited));
}

#[test]
fn exec_starts_a_new_process_under_the_same_pid() {
    let traced = trace(&Sandbox::new(), &[&program("endings"), "exec"]);
    let [before, after] = traced.list("processes") else { panic!("{}", traced.stderr) };
    assert_eq!((&before["pid"], traced.launches()), (&after["pid"], vec![10, 10]));
    assert_eq!([&before["ending"]["how"], &after["ending"]["how"]], ["vanished", "exited"]);
}

#[test]
fn a_child_that_outlives_the_program_is_waited_for_until_a_signal() {
    let script =
        format!("{} wait 5 & while [ ! -e leave ]; do sleep 0.01; done", program("endings"));
    for is_patient in [true, false] {
        let sandbox = Sandbox::new();
        let mut running = command(&sandbox, &["sh", "-c", &script]).start();
        waiting_program(&running);
        sandbox.write("leave", "");
        wait_until("the note", || running.stderr().contains("waiting for 1 traced process"));
        match is_patient {
            true => _ = sandbox.write("go", ""),
            false => running.signal(Signal::SIGTERM),
        }
        let traced = Trace::of(&sandbox, running.finish().success());
        assert_eq!(traced.launches(), [if is_patient { 15 } else { 10 }]);
        assert_eq!(traced.problems().contains("1 process outlived the run"), !is_patient);
    }
}

#[test]
fn a_child_that_is_still_starting_when_the_program_ends_is_traced() {
    let script = format!("env env env env {} return &", program("endings"));
    for _ in 0..5 {
        assert_eq!(trace(&Sandbox::new(), &["sh", "-c", &script]).launches(), [10]);
    }
}

#[test]
fn a_child_that_has_yet_to_load_the_tracer_is_waited_for() {
    let (launcher, endings) = (built("slow_launcher", &["-static"]), program("endings"));
    let script = format!("{launcher} 300 {endings} return &");
    let traced = trace(&Sandbox::new(), &["sh", "-c", &script]);
    assert_eq!(traced.launches(), [10]);
}

#[test]
fn a_daemon_that_never_calls_opencl_is_not_waited_for() {
    let traced = trace(&Sandbox::new(), &["sh", "-c", "sleep 1000 &"]);
    assert_contains(&traced.problems(), "1 process outlived the run");
}

#[test]
fn objects_may_be_released_from_exit_handlers_and_destructors() {
    let sandbox = Sandbox::new();
    let (endings, destructors) = (program("endings"), program("destructors"));
    for (command, launches) in [([&endings, "destructor"], 10), ([&destructors, ""], 15)] {
        let traced = trace_unchanged(&sandbox, &command);
        assert_eq!(traced.launches(), [launches]);
        assert!(!traced.stderr.contains("Unreleased"), "{}", traced.stderr);
    }
}
