//! The file itself: its schema, and how it is written.

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, Signal, assert_contains, wait_for};
use crate::{GPU_LIVE, GPU_RUN, fixture, fixture_json, read_with, record, row, sim};

const SCHEMA: &str = "docs/snapshot.schema.json";

#[test]
fn the_published_schema_is_the_current_one() {
    let current = Sandbox::new().run(&["schema"]).success().json();
    assert!(current == fixture_json(SCHEMA), "run: cargo run -- schema > {SCHEMA}");
}

#[test]
fn real_output_fits_the_schema_and_a_wrong_type_does_not() {
    let sandbox = Sandbox::new();
    let mut wrong = record(&sandbox, "run.json", 20, 10);
    record(&sandbox, "other.json", 10, 10);
    sandbox.run(&["export", "run.json", "other.json", "--format=json", "-o=merged.json"]).success();
    sandbox.run(&["bench", "--quick", "--only=launch", "-o=bench.json"]).success();
    sandbox.write("devices.json", sandbox.run(&["devices", "--json"]).success().stdout);
    let [schema, run, live] = [SCHEMA, GPU_RUN, GPU_LIVE].map(fixture);
    let files = [&schema, "run.json", "merged.json", "bench.json", "devices.json", &run, &live];
    assert_eq!(read_with(&sandbox, "schema", &files).success().json(), json!([]));

    wrong["kernels"][0]["launches"] = "many".into();
    sandbox.write("wrong.json", wrong.to_string());
    assert_contains(&read_with(&sandbox, "schema", &[&schema, "wrong.json"]).stdout, "launches");
}

#[test]
fn saving_and_reopening_loses_nothing() {
    let sandbox = Sandbox::new();
    let saved = record(&sandbox, "run.json", 30, 10);
    assert_eq!(row(&saved["kernels"], "name", "forces")["launches"], 30);
    assert_eq!(row(&saved["findings"], "rule", "leak")["bytes"], 4 << 20);
    assert_eq!(saved["buffers"][0]["site"]["function"], "main");
    assert!(saved["timeline"][0]["spans"][0].is_object() && saved["host"]["kernel"].is_string());
    let reopened = sandbox.run(&["export", "run.json", "--format", "json"]).success();
    assert!(reopened.stdout == sandbox.read("run.json"));
}

#[test]
fn killing_cltop_leaves_a_recent_whole_file() {
    let sandbox = Sandbox::new();
    let mut cltop =
        sandbox.cltop(&["run", "-o", "run.json", "--", &sim(), "25", "1", "go"]).start();
    wait_for("a checkpoint with every launch", || {
        let file = std::fs::read(sandbox.path("run.json")).ok()?;
        let checkpoint: Value = serde_json::from_slice(&file).expect("never a part of a file");
        (checkpoint["kernels"][1]["launches"] == 25).then_some(())
    });
    cltop.signal(Signal::SIGKILL);
    cltop.finish();
    let left = sandbox.run(&["export", "run.json", "--format", "json"]).success().json();
    assert_eq!(row(&left["kernels"], "name", "forces")["launches"], 25);
    assert_eq!(left["processes"][0]["ending"], Value::Null, "it must not pass for a whole run");
}

#[test]
fn an_unwritable_file_is_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    for (flag, path) in [("-o", "missing/a.json"), ("-o", "tmp"), ("--trace", "missing/a.json")] {
        let refused = sandbox.run(&["run", flag, path, "--", "touch", "started"]).exits_with(1);
        assert_contains(&refused.stderr, &format!("cannot write {path}"));
        assert!(!sandbox.path("started").exists());
    }
}
