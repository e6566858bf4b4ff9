//! Memory objects and transfers of every kind.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};
use crate::trace::{Trace, fields, library, number, program, trace_unchanged};

fn scenario(name: &str) -> Trace {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OPENCL_LAYERS", library("layer"));
    trace_unchanged(&sandbox, &[&program("memory"), name])
}

/// Without the fixture's own buffer, which is released.
fn buffers(traced: &Trace, keys: &[&str]) -> Value {
    let mut buffers = traced.list("buffers").to_vec();
    buffers.sort_by_key(|buffer| number(&buffer["id"]));
    buffers.iter().map(|buffer| fields(buffer, keys)).collect()
}

#[test]
fn every_kind_is_listed_and_shared_storage_counts_once() {
    let traced = scenario("create");
    let expected = json!([
        [2, "buffer", 4096, null],
        [3, "sub_buffer", 1024, 2],
        [4, "image", 4096, 2],
        [5, "image", 512, null],
        [6, "pipe", 256, null],
        [7, "svm", 2048, null],
        [8, "buffer", 2048, 7],
        [9, "usm_host", 100, null],
        [10, "usm_device", 200, null],
        [11, "usm_shared", 300, null],
        [12, "buffer", 400, null],
        [13, "buffer", 500, null],
    ]);
    assert_eq!(buffers(&traced, &["id", "kind", "size_bytes", "parent"]), expected);
    let details = buffers(&traced, &["flags", "label"]);
    assert_eq!((&details[0][0], &details[3][1]), (&json!(4 | 16), &json!("16x8")));

    let live = 4096 + 512 + 256 + 2048 + 100 + 200 + 300 + 400 + 500;
    let process = traced.process();
    let totals = fields(process, &["buffers_created", "live_bytes", "peak_bytes"]);
    assert_eq!(totals, json!([13, live, live + 8]));
    assert_eq!(process["memory"], json!({"0:0": {"live_bytes": live, "peak_bytes": live + 8}}));
}

#[test]
fn releases_reused_handles_and_unknown_objects_leave_no_phantom() {
    let traced = scenario("release");
    let totals =
        fields(traced.process(), &["buffers_created", "live_buffers", "live_bytes", "peak_bytes"]);
    assert_eq!(totals, json!([1008, 0, 0, 8 + 4096 + 512]));
    assert_eq!(traced.snapshot["buffers"], json!([]));
    assert_contains(&traced.stderr, "Not traced  clCreateBufferTEST");
}

#[test]
fn every_kind_of_transfer_has_its_exact_count_and_bytes() {
    let traced = scenario("transfer");
    for (kind, count, bytes) in [
        ("write", 6, 8 + 16 + 32 + 64 + 128 + 256),
        ("read", 4, 16 + 32 + 64 + 128),
        ("copy", 6, 16 + 32 + 64 + 128 + 256 + 512),
        ("fill", 4, 16 + 64 + 128 + 256),
        ("map", 3, 64 + 128 + 1024),
        ("unmap", 3, 64 + 128 + 1024),
        ("migrate", 2, 128 + 65_536),
    ] {
        let row = traced.list("transfers").iter().find(|row| row["kind"] == kind).unwrap();
        assert_eq!(fields(row, &["count", "bytes"]), json!([count, bytes]), "{kind}");
        assert_eq!(number(&row["timed"]) + number(&row["rejected"]), count, "{kind}");
    }
    let moved = buffers(&traced, &["bytes_in", "bytes_out"]);
    assert_eq!(moved[0], json!([16 + 32 + 1024, 2 * (16 + 32) + 1024]));
    assert_eq!(moved[4], json!([128 + 128, 128 + 512 + 128]));
}

#[test]
fn each_replay_of_a_command_buffer_counts_its_kernels_and_is_timed_as_a_whole() {
    let traced = scenario("command-buffer");
    assert_eq!(traced.stdout, "counted 7\nthe layer saw 1 launches\n");
    let row = |name| fields(traced.kernel(name), &["launches", "replayed_launches", "timed"]);
    assert_eq!([row("count"), row("(command buffer)")], [json!([7, 6, 1]), json!([3, 0, 3])]);
    assert_eq!(traced.kernel("count")["total_ns"], traced.kernel("count")["first_ns"]);
    assert_eq!(traced.process()["untraced"], json!([]));
}
