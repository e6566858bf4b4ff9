//! Workarounds for real drivers' bugs, checked in a log of the calls that reach the driver.

use crate::faulty_pocl::sandbox;
use crate::results::bench;
use crate::support::Sandbox;

#[test]
fn an_empty_array_is_a_kernel_argument_but_never_a_buffer() {
    let sandbox = sandbox(&[("LOG", "calls")]);
    let results = bench(&sandbox, "--only launch,alloc", 0);
    // This kernel takes an empty array.
    assert_eq!(results.row("launch.arguments.8").status, "ok");
    let calls = sandbox.read("calls");
    let count = |start: &str| calls.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!((count("clCreateBuffer 0"), count("host-memory 0")), (0, 0));

    let worker = &results.snapshot["processes"][0];
    assert_eq!(worker["buffers_created"], count("clCreateBuffer"));
    // A worker keeps its random seeds and its word for results until it ends.
    assert_eq!(count("clCreateBuffer") - count("clReleaseMemObject"), 2);
}

/// Whether the empty kernel followed the timer check's launches. It must follow all or none.
fn has_trailing_kernel(sandbox: &Sandbox, arguments: &str) -> bool {
    let results = bench(sandbox, &format!("--quick --only launch {arguments}"), 0);
    let cost = results.row("launch.trailing_kernel.cost");
    assert!(cost.median.is_some() && cost.unit == "ns", "{cost:?}");

    let calls = sandbox.read("calls");
    std::fs::remove_file(sandbox.path("calls")).unwrap();
    let launches: Vec<_> =
        calls.lines().filter_map(|line| line.strip_prefix("clEnqueueNDRangeKernel ")).collect();
    let timer_check = launches.split(|&launch| launch == "spin 1 no-event").next().unwrap();
    let timed = timer_check.windows(2).filter(|pair| pair[0] == "spin 1 event");
    // The last of them is followed by the round trips in any case.
    let mut followers: Vec<_> = timed.map(|pair| pair[1]).collect();
    followers.pop();
    let has_trailing_kernel = followers[0] == "empty 1 no-event";
    assert!(followers.iter().all(|&next| next == followers[0]), "{followers:?}");
    assert_eq!(cost.note_contains("the workaround is on"), has_trailing_kernel);
    has_trailing_kernel
}

#[test]
fn the_trailing_kernel_is_on_for_southern_islands_and_can_be_switched_for_any_device() {
    let tahiti = sandbox(&[("LOG", "calls"), ("TAHITI", "1")]);
    assert!(has_trailing_kernel(&tahiti, ""));
    assert!(!has_trailing_kernel(&tahiti, "--trailing-empty-kernel off"));

    let other = sandbox(&[("LOG", "calls")]);
    assert!(!has_trailing_kernel(&other, ""));
    assert!(has_trailing_kernel(&other, "--trailing-empty-kernel on"));
    other.write("config/cltop/config.toml", "trailing_empty_kernel = true\n");
    assert!(has_trailing_kernel(&other, ""));
    assert!(!has_trailing_kernel(&other, "--trailing-empty-kernel auto"));
}

#[test]
fn a_growing_array_keeps_its_contents_when_memory_runs_out_at_first_use() {
    let results = bench(&sandbox(&[("MEMORY", "1500000")]), "--quick --only alloc", 1);
    // The contents are compared before this is said: a difference would be a wrong result.
    let row = results.row("alloc.grow.doubling");
    assert!(row.status == "failed" && row.note_contains("the array kept its 1 MiB"), "{row:?}");
    assert_eq!(results.sweep("alloc.create")[0].status, "ok");
}

#[test]
fn no_kernel_is_asked_of_a_program_that_did_not_build() {
    let mut sandbox = sandbox(&[("LOG", "calls")]);
    // This breaks the program for local memory, and no other.
    sandbox.set_env("POCL_EXTRA_BUILD_FLAGS", "-Dtile=1");
    let results = bench(&sandbox, "--quick --only memory", 1);
    assert_eq!(results.names_with_status("failed"), ["memory.local"]);
    assert!(results.row("memory.local").note_contains("did not compile"));

    let builds = results.snapshot["builds"].as_array().unwrap();
    let broken = builds.iter().position(|build| build["succeeded"] == false).unwrap();
    let calls = sandbox.read("calls");
    let after_it = calls.split("clBuildProgram\n").nth(broken + 1).unwrap();
    assert!(after_it.starts_with("clReleaseProgram") && !after_it.contains("clCreateKernel"));
}
