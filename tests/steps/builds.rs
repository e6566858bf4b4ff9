//! Build time is one figure in every report.

use serde_json::Value;

use crate::support::{Finished, Sandbox, assert_contains, compile};
use crate::{number, trace};

const LINGER_NS: u64 = 200_000_000;

fn slow_builds(sandbox: &Sandbox, mode: &str) -> Finished {
    let program = compile::program("steps/programs/slow_builds.c", &["-g", "-pthread", "-lOpenCL"]);
    sandbox.run(&["run", "-o", "run.json", "--", program.to_str().unwrap(), mode]).success()
}

/// Of `run.json`, on which the folded stacks must agree.
fn build_ns(sandbox: &Sandbox) -> (u64, String) {
    let time = &sandbox.read_json("run.json")["processes"][0]["build_time"];
    let total = number(&time["calls_ns"]) + number(&time["first_launches_ns"]);
    let folded = sandbox.run(&["export", "run.json", "--format", "folded"]).success().stdout;
    let tower = folded.lines().filter(|line| line.starts_with("build time;"));
    let times = tower.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(times.sum::<u64>(), total, "{folded}");
    (total, folded)
}

#[test]
fn builds_that_overlap_count_once() {
    let sandbox = Sandbox::new();
    let own_ns: u64 = slow_builds(&sandbox, "together").stdout.trim().parse().unwrap();
    let (total, _) = build_ns(&sandbox);
    assert!((LINGER_NS..=own_ns).contains(&total), "{total} of {own_ns}");
}

#[test]
fn a_build_that_never_returns_has_its_time_and_its_line() {
    let sandbox = Sandbox::new();
    assert_contains(&slow_builds(&sandbox, "unfinished").stderr, "\n  Builds  ");
    let (total, folded) = build_ns(&sandbox);
    assert!(total >= LINGER_NS, "{total}");
    assert_contains(&folded, "build (slow_builds.c:29);clBuildProgram [build] ");
    let host_time = &sandbox.read_json("run.json")["processes"][0]["host_time"];
    assert_eq!([&host_time["building_ns"], &host_time["waiting_ns"]], [total, 0]);
}

#[test]
fn diff_has_the_same_figure() {
    let sandbox = Sandbox::new();
    trace(&sandbox, &[], ["steady", "50"]);
    let compared = sandbox.run(&["diff", "run.json", "run.json", "--json"]).success().json();
    let is_build = |row: &&Value| row["name"] == "build time";
    let row = compared["overall"].as_array().unwrap().iter().find(is_build).unwrap();
    assert_eq!(row["old"], build_ns(&sandbox).0 as f64);
}
