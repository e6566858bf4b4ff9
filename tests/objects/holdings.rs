//! What is held until the exit, what piles up, and what is only loaded.

use serde_json::json;

use crate::support::{Run, Sandbox, assert_contains};
use crate::{lives, place, trace};

fn at(marker: &str) -> String {
    place("holdings.h", marker)
}

fn gate(rule: &str, case: &str, status: i32) {
    let sandbox = Sandbox::new();
    sandbox
        .cltop(&["run", "--fail-on", rule, "--"])
        .arg(lives())
        .arg(case)
        .run()
        .exits_with(status);
}

#[test]
fn what_is_loaded_and_held_is_one_last_finding_that_the_gate_counts() {
    let traced = trace("loads_and_holds", &["leak"]);
    assert_eq!(traced.findings().filter(|it| it["rule"] == "leak").count(), 1);
    let held = traced.findings().last().unwrap();
    assert_eq!(json!([held["is_minor"], held["bytes"]]), json!([true, (6 << 20) + 1024]));
    traced.says(&format!("64 buffers (4 MiB) from loads_and_holds {}; ", at("// CHUNKS")));
    traced.says(&at("// TABLE")).says(&at("// SCRATCH"));
    gate("leak", "loads_and_holds", 3);
    gate("growth", "loads_and_holds", 0);
}

#[test]
fn a_site_that_piles_up_is_reported_once_above_more_that_is_held_and_trips_both_gates() {
    let traced = trace("leaks_and_holds", &["leak"]);
    let leaks = traced.findings().filter(|it| it["rule"] == "leak");
    assert_eq!(
        Vec::from_iter(leaks.map(|it| json!([it["bytes"], it["also"], it["is_minor"]]))),
        [json!([4 << 20, ["growth"], null]), json!([8 << 20, null, true])]
    );
    traced
        .says(&format!("{} were never released. Its live memory grew steadily", at("// PILES UP")));
    gate("growth", "leaks_and_holds", 3);
}

#[test]
fn kept_events_grow_at_the_line_that_keeps_them_and_batches_do_not() {
    let traced = trace("event_list", &["growth"]);
    for marker in ["// KEPT", "// MARKED"] {
        traced.says(&format!("Live events from event_list {} grew steadily", at(marker)));
    }
    assert_eq!(traced.findings().filter(|it| it["rule"] == "growth").count(), 2);
    trace("event_batches", &[]);
}

#[test]
fn a_fill_before_each_release_does_not_make_growth_loaded_data() {
    gate("growth", "wipes_at_the_end", 3);
}

#[test]
fn events_that_two_lines_keep_need_an_excuse_for_both() {
    let excusing = |markers: &[&str]| {
        let sandbox = Sandbox::new();
        let lines = Vec::from_iter(markers.iter().map(|it| at(it).replace(['(', ')'], "")));
        sandbox.write("ci.toml", format!("[excuse]\nleak = {lines:?}\ngrowth = {lines:?}\n"));
        let options = ["run", "--config", "ci.toml", "--fail-on", "leak,growth", "--"];
        sandbox.cltop(&options).arg(lives()).arg("two_event_leaks").run()
    };
    let stderr = excusing(&["// KNOWN"]).exits_with(3).stderr;
    assert_contains(&stderr, &format!("Most are from two_event_leaks {}.", at("// KNOWN")));
    assert_contains(&stderr, &format!("events were from two_event_leaks {}.", at("// FRESH")));
    assert_contains(&stderr, "tripped by leak, growth");
    excusing(&["// KNOWN", "// FRESH"]).success();
}
