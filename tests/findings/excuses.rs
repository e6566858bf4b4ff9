//! The setting that excuses a rule at a place.

use crate::support::{Finished, Run, Sandbox, assert_contains};
use crate::{cases, findings, line_of};

fn gate(sandbox: &Sandbox, settings: &str, script: &str) -> Finished {
    sandbox.write("ci.toml", settings);
    let options = ["run", "--config", "ci.toml", "--fail-on", "leak,api-error", "-o", "run.json"];
    sandbox.cltop(&options).args(["--", "sh", "-c", script]).arg(cases()).run()
}

#[test]
fn it_lets_that_rule_at_that_place_through_a_gate_and_no_other() {
    let sandbox = Sandbox::new();
    let line = line_of("tests/findings/programs/allocations.h", "REPEAT(8) launch_spin");
    let settings = format!("[excuse]\nleak = ['allocations.h:{line}']\n");
    let stderr = gate(&sandbox, &settings, "\"$0\" leak").success().stderr;
    assert_contains(&stderr, &format!("Excused: leak at leak (allocations.h:{line})."));
    let snapshot = sandbox.read_json("run.json");
    assert!(findings(&snapshot, "leak").is_empty());
    assert_eq!(snapshot["excused"][0]["bytes"], 8 << 20);

    gate(&sandbox, &settings, "\"$0\" leak; \"$0\" leak_events").exits_with(3);
    gate(&sandbox, "[excuse]\napi-error = ['leak']\n", "\"$0\" leak").exits_with(3);
}

#[test]
fn a_mistake_in_the_named_file_stops_the_run_before_the_program_starts() {
    let sandbox = Sandbox::new();
    let refused = gate(&sandbox, "[excuse]\nleaks = ['load']\n", "touch ran").exits_with(2);
    assert_contains(&refused.stderr, "ci.toml:2: unknown rule \"leaks\"; did you mean \"leak\"?");
    let missing = sandbox.run(&["run", "--config", "none.toml", "--", "touch", "ran"]);
    assert_contains(&missing.exits_with(2).stderr, "none.toml: No such file");
    assert!(!sandbox.path("ran").exists());
}
