//! `cltop run`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Driver, Run, assert_contains};
use crate::trace::{SNAPSHOT, Trace, command, fields, number, trace_unchanged};
use crate::{cases, sandbox};

#[track_caller]
fn scenario(arguments: &[&str]) -> Trace {
    trace_unchanged(&sandbox(), &[&[cases().as_str()], arguments].concat())
}

#[track_caller]
fn assert_usm_is_exact(traced: &Trace) {
    let mut buffers = traced.list("buffers").to_vec();
    buffers.sort_by_key(|buffer| number(&buffer["id"]));
    let keys = ["kind", "size_bytes", "kernels"];
    assert_eq!(
        buffers.iter().map(|buffer| fields(buffer, &keys)).collect::<Value>(),
        json!([
            ["usm_host", 4096, []],
            ["usm_device", 8192, ["add"]],
            ["usm_shared", 12288, ["add"]]
        ])
    );
    for (kind, bytes) in
        [("write", 8 + 4096), ("read", 4096), ("copy", 64), ("fill", 12288), ("migrate", 128)]
    {
        let row = traced.list("transfers").iter().find(|row| row["kind"] == kind).unwrap();
        assert_eq!(fields(row, &["bytes", "rejected"]), json!([bytes, 0]), "{kind}");
    }
    assert_eq!(fields(traced.kernel("add"), &["launches", "timed"]), json!([10, 10]));
    // The program has also looked up a query with "Alloc" in its name.
    let process = fields(traced.process(), &["live_bytes", "peak_bytes", "untraced"]);
    assert_eq!(process, json!([24576, 8 + 24576 + (1 << 20), []]));
}

#[test]
fn usm_has_its_kinds_kernels_and_transfers() {
    assert_usm_is_exact(&scenario(&["kinds"]));
}

#[test]
fn usm_is_traced_through_intels_own_loader() {
    let (mut sandbox, library) = (sandbox(), Driver::Intel.library());
    sandbox.set_env("LD_LIBRARY_PATH", Path::new(&library).parent().unwrap());
    let traced = trace_unchanged(&sandbox, &[&cases(), "kinds"]);
    assert_contains(&traced.process()["loaders"].to_string(), "intel/lib/libOpenCL.so");
    assert_usm_is_exact(&traced);
}

#[test]
fn a_spirv_kernel_has_its_sycl_name_and_a_row_for_each_specialization() {
    let traced = scenario(&["spirv", "0", "5", "7", "5"]);
    let rows = traced.list("kernels").iter().map(|it| fields(it, &["name", "variant", "launches"]));
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| row[1].as_u64());
    let name = "_ZTSZ4mainE5scale";
    assert_eq!(rows, [json!([name, 1, 3]), json!([name, 2, 6]), json!([name, 3, 3])]);
    assert_contains(&traced.stderr, "\nmain::scale #2 ");
}

#[test]
fn spirv_from_the_extension_is_traced_as_from_the_core_call() {
    let [core, extension] = ["spirv", "spirv-khr"].map(|name| {
        let traced = scenario(&[name, "0", "5", "7", "5"]);
        let keys = ["variant", "launches", "code"];
        let mut rows = Vec::from_iter(traced.list("kernels").iter().map(|it| fields(it, &keys)));
        rows.sort_by_key(|row| row[0].as_u64());
        rows
    });
    assert!(core.len() == 3 && !core[0][2].is_null(), "{core:?}");
    assert_eq!(extension, core);
}

#[test]
fn a_step_is_chosen_and_shown_by_the_demangled_name() {
    let options = ["--step", "main::scale", "--", &cases(), "spirv", "0", "0"];
    assert_contains(
        &command(&sandbox(), &options).run().success().stderr,
        "a step starts at main::scale",
    );
}

#[test]
fn the_kernels_are_filtered_by_their_demangled_names() {
    let sandbox = sandbox();
    command(&sandbox, &[&cases(), "spirv", "0", "5"]).run().success();
    let mut terminal = sandbox.terminal(&["view", SNAPSHOT], 120, 30);
    terminal.wait_for("q quit");
    terminal.send("3/::scale #2\r");
    terminal.wait_until("only the second variant", |screen| {
        screen.contains("▸main::scale #2") && !screen.contains("main::scale  ")
    });
}

#[test]
fn a_nan_is_found_in_device_usm() {
    let run = command(&sandbox(), &["--check", "--", &cases(), "root"]).run().success();
    assert_contains(&run.stderr, "put 1 NaN in argument 0 (`global float* x`), at element 17");
}

#[test]
fn a_command_buffers_time_covers_its_kernels() {
    let traced = scenario(&["command-buffer"]);
    let (kernel, replays) = (traced.kernel("spin"), traced.kernel("(command buffer)"));
    assert_eq!(fields(kernel, &["launches", "replayed_launches"]), json!([7, 6]));
    // Six million dependent steps take milliseconds on any CPU. The event alone says under 1 µs.
    assert!(number(&replays["p50_ns"]) > 1_000_000, "{replays}");
}

#[test]
fn events_that_the_tracer_lets_go_of_keep_their_times() {
    let traced = scenario(&["release"]);
    assert_eq!(fields(traced.kernel("count"), &["timed", "rejected"]), json!([10, 0]));
}

#[test]
fn a_builds_error_is_quoted_after_300_kb_of_warnings() {
    assert_contains(&scenario(&["warnings"]).stderr, "undeclared identifier 'nonsense'");
}
