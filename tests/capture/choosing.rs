//! Which launch is saved, and where.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Sandbox, assert_contains};
use crate::{captures, launches, replay, trace};

#[test]
fn the_nth_launch_is_saved_privately_with_its_traced_time() {
    let sandbox = Sandbox::new();
    sandbox.write("seventh", "an older file");
    let options = ["--capture", "count:7", "--capture-to", "seventh", "-o", "run.json"];
    let run = trace(&sandbox, &options, &["count", "20"]).success();
    assert_contains(&run.stderr, "cltop: saved launch 7 of count as seventh (8 B;");
    assert_eq!(sandbox.path("seventh").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let (report, snapshot) = (replay(&sandbox, "seventh"), sandbox.read_json("run.json"));
    // The kernel counts its launches in its buffer.
    assert_contains(&report["buffers"][0].to_string(), "\"max\":7");
    assert_eq!(report["captured"]["launch"], 7);
    assert!(report["captured"]["traced_median_ns"].as_u64() > Some(0));
    assert_eq!(snapshot["kernels"][0]["launches"], 20);
}

#[test]
fn a_star_saves_each_variant_and_a_name_counts_them_together() {
    let sandbox = Sandbox::new();
    sandbox.write("all/add.clcap", "kept");
    trace(&sandbox, &["--capture", "*:2", "--capture-to", "all"], &["variants"]).success();
    assert_eq!(captures(&sandbox, "all"), ["add-2.clcap", "add.clcap", "add.v2.clcap"]);
    assert_eq!(sandbox.read("all/add.clcap"), "kept");
    assert_contains(replay(&sandbox, "all/add.v2.clcap")["options"].as_str().unwrap(), "SECOND");
    let options = ["--capture", "add:3", "--capture", "add #1:2"];
    let run = trace(&sandbox, &options, &["variants"]).success();
    assert_contains(&run.stderr, "saved launch 3 of add #2 as add.v2.clcap");
    assert_contains(&run.stderr, "saved launch 2 of add as add.clcap");
}

#[test]
fn many_files_are_finished_as_the_program_ends() {
    let sandbox = Sandbox::new();
    let options: Vec<_> = (1..=30).map(|number| format!("--capture=count:{number}")).collect();
    trace(&sandbox, &Vec::from_iter(options.iter().map(String::as_str)), &["count", "30"])
        .success();
    assert_eq!(captures(&sandbox, ".").len(), 30);
}

#[test]
fn of_several_processes_the_first_is_captured() {
    let sandbox = Sandbox::new();
    let script = format!("{0} count 2 & {0} count 2; wait", launches());
    sandbox.run(&["run", "--capture", "count:2", "--", "sh", "-c", &script]).success();
    assert_eq!(captures(&sandbox, "."), ["count.clcap"]);
}

#[test]
fn a_launch_that_never_comes_is_explained() {
    let sandbox = Sandbox::new();
    let options = ["--capture", "Cuont", "--capture", "count:4", "--capture", "*:5"];
    let run = trace(&sandbox, &options, &["count", "3"]);
    let errors = run.exits_with(1).stderr;
    assert_contains(&errors, "cannot capture Cuont: no such kernel was launched; try count\n");
    assert_contains(&errors, "it was launched 3 times, so there was no launch 4");
    assert_contains(&errors, "no kernel was launched more than 3 times, so there was no launch 5");
    sandbox.run(&["run", "--capture", "count", "--", "sh", "-c", "exit 7"]).exits_with(7);
}

#[test]
fn bad_options_are_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    for (options, status, why) in [
        (&["--capture", "k:0"][..], 2, "the launch's number, from 1"),
        (&["--capture", "*", "--capture-to", "one"], 2, "give a directory"),
        (&["--capture", "k", "--capture-to", "a", "-o", "./a"], 2, "another option names a"),
        (&["--capture", "k", "--capture-to", "missing/a"], 1, "missing/a"),
    ] {
        let run = sandbox.run(&[&["run"], options, &["--", "touch", "ran"]].concat());
        assert_contains(&run.exits_with(status).stderr, why);
    }
    assert!(!sandbox.path("ran").exists());
}
