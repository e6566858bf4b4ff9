//! `leak`, `recreate` and `growth`, and the table of objects.

use serde_json::json;

use crate::support::{self, Run, Sandbox, assert_contains};
use crate::{lives, place, trace, trace_command};

#[test]
fn kernels_that_one_site_leaves_behind_fail_the_gate() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.cltop(&["run", "--fail-on", "leak", "--"]).arg(lives()).arg("kernel_leak").run();
    let site = place("lifetimes.h", "NEW TALLY");
    let message = format!("5,000 kernels (`tally`) from new_tally {site} were never released.");
    assert_contains(&run.exits_with(3).stderr, &message);
}

#[test]
fn so_do_other_objects_but_not_the_usual_few() {
    let traced = trace("other_leaks", &["leak"]);
    traced.says("16 queues from new_queue").says("16 contexts from new_context");
    traced.says("16 programs from other_leaks");
    trace("each_kernel_once", &[]);
}

#[test]
fn objects_that_replace_each_other_are_recreated_and_a_pool_is_not() {
    let traced = trace("recreate", &["recreate"]);
    traced.says("A kernel (`tally`) was created 30 times at new_tally");
    traced.says("A queue was created 30 times").says("A context was created 30 times");
    let mut groups = traced.0["processes"][0]["objects"].as_array().unwrap().iter();
    let tally = groups.find(|it| it["kernel"] == "tally").unwrap();
    assert_eq!(json!([tally["created"], tally["live"], tally["peak"]]), json!([30, 0, 1]));
    trace("pools", &[]);
}

#[test]
fn growth_outlasts_the_releases_at_the_exit() {
    trace("growing_cache", &["growth"])
        .says("from 1 buffer (64 KiB) to 64 buffers (4 MiB), over 63 launches. They were released")
        .says("Live kernels (`tally`) from new_tally");
    trace("bounded_memory", &[]);
}

#[test]
fn what_grows_at_one_line_is_one_finding() {
    let traced = trace("growing_together", &["growth"]);
    traced.says("That place also came to hold 64 kernels.");
    assert_eq!(traced.findings().filter(|it| it["rule"] == "growth").count(), 1);
}

#[test]
fn a_python_cache_grows_at_its_own_line() {
    let python = support::venv().join("bin/python");
    let script = support::repository("tests/objects/programs/cache.py");
    let traced = trace_command(&Sandbox::new(), [python.as_ref(), script.as_ref()]);
    assert_eq!(traced.rules(), ["growth"]);
    traced.says(&format!("{} grew steadily", place("cache.py", "ALLOCATES")));
    traced.says("to 60 buffers (15 MiB)");
    let stack = &traced.findings().find(|it| it["rule"] == "growth").unwrap()["stack"];
    let stack = traced.0["stacks"].as_array().unwrap().iter().find(|it| it["id"] == *stack);
    let mut frames = stack.unwrap()["frames"].as_array().unwrap().iter();
    assert!(frames.any(|it| format!("(cache.py:{})", it["line"]) == place("cache.py", "KEEPS")));
}

#[test]
fn unused_buffers_claim_no_more_than_their_peak() {
    let traced = trace("unused_in_turn", &["unused-buffer"]);
    traced.says("100 buffers (at most 1 MiB at a time) from unused_in_turn");
    assert_eq!(
        traced.findings().find(|it| it["rule"] == "unused-buffer").unwrap()["bytes"],
        1 << 20
    );
}

#[test]
fn a_rebuild_names_its_program_and_options() {
    trace("rebuild", &["rebuild"])
        .says("The program of `again`, with the options `-DSIZE=4`, was built again 7 times");
}

#[test]
fn a_kernel_has_only_its_own_share_of_a_sites_buffers() {
    let traced = trace("shared_site", &[]);
    let mut stacks = traced.0["stacks"].as_array().unwrap().iter();
    let shared = stacks.find(|it| it["kernels"] == json!(["tally", "spin"])).unwrap();
    let shares = json!([{"count": 1, "bytes": 1024}, {"count": 3, "bytes": 3072}]);
    assert_eq!(shared["kernel_buffers"], shares);
}
