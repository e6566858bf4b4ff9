//! Launches are counted exactly, and the program cannot tell that they are timed.

use serde_json::json;

use crate::support::{Driver, Sandbox, assert_contains};
use crate::trace::{fields, number, program, trace, trace_unchanged};

#[test]
fn threads_that_share_a_queue_and_a_kernel_are_counted_exactly() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "threads", "100"]);
    assert_eq!(traced.launches(), [16_000]);
    assert_eq!(traced.process()["live_objects"]["queues"], 0);
    assert_eq!(traced.process()["host_time"]["waits"], 160 + 2);
}

#[test]
fn reused_handles_and_changing_work_sizes_are_told_apart() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "reuse"]);
    for (name, each) in [("slow", 60), ("count", 120)] {
        let shapes = traced.kernel(name)["shapes"].as_array().unwrap().iter();
        assert_eq!(shapes.map(|shape| number(&shape["launches"])).collect::<Vec<_>>(), [each; 12]);
    }
    let lanes = traced.list("timeline").iter().filter(|lane| lane["queue"].is_u64());
    assert_eq!(lanes.count(), 30 + 1);
}

#[test]
fn a_program_that_only_polls_is_timed_and_does_not_grow() {
    let traced = trace(&Sandbox::new(), &["--exact", &program("commands"), "poll", "60000"]);
    assert_eq!(fields(traced.kernel("count"), &["launches", "timed"]), json!([60_000, 60_000]));
    assert_eq!(traced.process()["host_time"]["waits"], 0);
    let grown_kib: i64 = traced.stdout.trim().parse().unwrap();
    assert!(grown_kib < 1024, "{grown_kib} KiB");
}

#[test]
fn questions_about_profiling_get_the_untraced_answers() {
    let mut without_layers = Sandbox::new();
    without_layers.use_nvidias_loader();
    for sandbox in [Sandbox::new(), without_layers] {
        let traced = trace_unchanged(&sandbox, &[&program("commands"), "new-queues"]);
        assert_contains(&traced.stdout, "timestamps -7");
        assert_eq!(traced.kernel("count")["timed"], 5);
    }
    for (driver, has_lists) in [
        (Driver::Pocl, "1"),
        (Driver::Rusticl, "1"),
        (Driver::Oclgrind, "0"),
        (Driver::Clover, "0"),
    ] {
        let sandbox = Sandbox::with_drivers(&[driver]);
        let traced = trace_unchanged(&sandbox, &[&program("commands"), "old-queues", has_lists]);
        assert_eq!(traced.launches(), [2], "{driver:?}");
    }
}

#[test]
fn user_events_and_callbacks_work_as_before() {
    // More commands are held back than the tracer keeps events for.
    let traced = trace_unchanged(&Sandbox::new(), &[&program("commands"), "user-event", "4500"]);
    assert_eq!(traced.stdout, "0 callbacks early\ncounted 4500\n");
    assert_eq!(traced.launches(), [4500]);
    assert_eq!(traced.process()["live_objects"]["events"], 0);
}

#[test]
fn a_stuck_command_does_not_hide_later_ones_of_an_out_of_order_queue() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "out-of-order"]);
    let row = |name| fields(traced.kernel(name), &["launches", "timed"]);
    assert_eq!([row("count"), row("slow")], [json!([1, 1]), json!([1, 0])]);
    assert!(traced.kernel("slow")["total_ns"].is_null());
}

#[test]
fn leaked_events_are_shown() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "leak-events", "100"]);
    let live = json!({"events": 200, "queues": 0, "kernels": 0, "programs": 0, "contexts": 0});
    assert_eq!(traced.process()["live_objects"], live);
    assert_contains(&traced.stderr, "Unreleased  200 events\n");
}

#[test]
fn a_kernel_has_its_work_sizes_resources_and_build() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "shapes"]);
    let kernel = traced.kernel("scratch");
    let shapes = kernel["shapes"].as_array().unwrap().iter();
    let mut shapes: Vec<_> =
        shapes.map(|shape| fields(shape, &["launches", "work_size"])).collect();
    shapes.sort_by_key(|shape| number(&shape[0]));
    assert_eq!(shapes[0], json!([1, {"global": [1, 0, 0], "local": [0, 0, 0]}]));
    assert_eq!(shapes[1], json!([3, {"global": [8, 4, 0], "local": [2, 2, 0]}]));
    assert_eq!(kernel["resources"]["local_memory_bytes"], 512);
    assert_eq!(kernel["resources"]["private_memory_bytes"], json!(null), "PoCL's is a placeholder");
    assert!(number(&kernel["resources"]["work_group_limit"]) >= 4);
    for phase in ["queued", "submitted", "running"] {
        assert!(kernel["phases"][phase]["max_ns"].is_u64(), "{phase}");
    }

    let build = &traced.list("builds")[0];
    assert_eq!(
        fields(build, &["id", "options", "succeeded"]),
        json!([kernel["build"], "-DRIG", true])
    );
    assert_eq!(build["duration_ns"], traced.process()["host_time"]["building_ns"]);
    assert_eq!(traced.kernel("(native kernel)")["launches"], 1);
    assert_eq!(traced.process()["live_objects"]["kernels"], 5);
}

#[test]
fn failed_calls_are_named_and_count_as_no_launch() {
    let traced = trace_unchanged(&Sandbox::new(), &[&program("commands"), "failures"]);
    let failures = traced.process()["failed_calls"].as_array().unwrap().iter();
    let failures: Vec<_> = failures.map(|it| fields(it, &["call", "error", "count"])).collect();
    let expected = [
        json!(["clCreateBuffer", "CL_INVALID_BUFFER_SIZE", 3]),
        json!(["clEnqueueNDRangeKernel", "CL_INVALID_WORK_DIMENSION", 1]),
        json!(["clEnqueueNDRangeKernel", "CL_INVALID_COMMAND_QUEUE", 1]),
        json!(["clBuildProgram", "CL_BUILD_PROGRAM_FAILURE", 1]),
    ];
    assert_eq!((failures, traced.launches()), (expected.into(), vec![0]));
    assert_contains(traced.list("builds")[1]["log"].as_str().unwrap(), "nonsense");
}
