//! `cltop export`, and the whole-run trace.

use serde_json::Value;

use crate::support::{Run, Sandbox, assert_contains};
use crate::{GPU_LIVE, GPU_RUN, fixture, fixture_json, read_with, row, sim};

#[test]
fn pandas_reads_numbers_as_numbers_and_names_as_text() {
    let sandbox = Sandbox::with_drivers(&[]);
    let mut snapshot = fixture_json(GPU_RUN);
    snapshot["kernels"][0]["name"] = "=1+1,\"é\"\nb".into();
    sandbox.write("odd.json", snapshot.to_string());
    sandbox.run(&["export", "odd.json", "--format", "CSV", "-o", "out.csv"]).success();
    let table = read_with(&sandbox, "csv", &["out.csv"]).success().json();
    let kernel = row(&table["rows"], "name", "'=1+1,\"é\"\nb");
    for (column, key) in [("count", "launches"), ("total_ns", "total_ns"), ("p99_ns", "p99_ns")] {
        assert!(table["numeric"].as_array().unwrap().contains(&column.into()));
        assert_eq!(kernel[column].as_f64(), snapshot["kernels"][0][key].as_f64());
    }
    assert_contains(row(&table["rows"], "record", "buffer")["detail"].as_str().unwrap(), "sim.c:");
}

#[test]
fn another_implementation_reads_the_histogram_log() {
    let sandbox = Sandbox::with_drivers(&[]);
    sandbox.run(&["export", &fixture(GPU_RUN), "--format", "hlog", "-o", "out.hlog"]).success();
    let log = read_with(&sandbox, "hlog", &["out.hlog"]).success().json();
    let snapshot = fixture_json(GPU_RUN);
    let forces = row(&snapshot["kernels"], "name", "forces");
    let tag = format!("kernel/{}/forces/{}", forces["device"].as_str().unwrap(), forces["pid"]);
    let read = row(&log, "tag", &tag);
    let buckets = forces["phases"]["running"]["buckets"].as_array().unwrap();
    assert_eq!(read["count"], buckets.iter().map(|it| it[1].as_u64().unwrap()).sum::<u64>());
    let ratio = read["p50"].as_f64().unwrap() / forces["p50_ns"].as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 0.01, "{read} against {}", forces["p50_ns"]);
}

fn count(trace: &Value, key: &str, value: &str) -> usize {
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event[key] == value).count()
}

#[track_caller]
fn assert_has_lanes_waits_and_memory(trace: &Value) {
    let events = trace["traceEvents"].as_array().unwrap();
    let mut lanes = events.iter().filter_map(|event| event["args"]["name"].as_str());
    assert!(lanes.any(|name| name.starts_with("queue 1 on ")));
    assert!(count(trace, "cat", "wait") > 0);
    let counters = events.iter().filter(|event| event["ph"] == "C");
    let most = counters.filter_map(|event| event["args"]["bytes"].as_u64()).max();
    assert_eq!(most, Some((4 << 20) + 4 * 4096));
}

#[test]
fn the_trace_has_queue_lanes_host_waits_and_a_memory_counter() {
    let sandbox = Sandbox::with_drivers(&[]);
    let trace = sandbox.run(&["export", &fixture(GPU_RUN), "--format", "trace"]).success().json();
    assert!(count(&trace, "name", "forces") > 0);
    assert_has_lanes_waits_and_memory(&trace);
}

#[test]
fn a_whole_run_is_recorded_where_the_snapshot_keeps_a_window() {
    let sandbox = Sandbox::new();
    let run = ["run", "--exact", "--trace=run.trace", "-o=run.json", "--", &sim(), "15000", "1"];
    sandbox.run(&run).success();
    let whole = sandbox.read_json("run.trace");
    assert_eq!(["forces", "integrate"].map(|name| count(&whole, "name", name)), [15_000; 2]);
    assert_has_lanes_waits_and_memory(&whole);
    let window = sandbox.run(&["export", "run.json", "--format", "trace"]).success().json();
    assert!(count(&window, "name", "forces") < 15_000);
}

#[test]
fn the_text_report_has_the_setup_the_programs_the_findings_and_the_benchmarks() {
    let sandbox = Sandbox::with_drivers(&[]);
    let report = |file| sandbox.run(&["export", &fixture(file), "--format=text"]).success().stdout;
    let run = report(GPU_RUN);
    let driver = &fixture_json(GPU_RUN)["devices"][0]["driver_version"];
    for part in ["NVIDIA", driver.as_str().unwrap(), "forces", "leak", "sim.c:"] {
        assert_contains(&run, part);
    }
    assert_contains(&report(GPU_LIVE), "round_trip");
}

#[test]
fn an_export_never_replaces_its_input_and_leaves_quietly_when_its_reader_does() {
    let sandbox = Sandbox::with_drivers(&[]);
    sandbox.write("run.json", std::fs::read(fixture(GPU_RUN)).unwrap());
    sandbox.run(&["export", "run.json", "--format=csv", "-o", "./run.json"]).exits_with(2);
    assert_eq!(sandbox.read_json("run.json"), fixture_json(GPU_RUN));
    for format in ["json", "csv", "trace", "hlog", "text"] {
        let pipeline = r#"set -o pipefail; "$0" export run.json --format "$1" | true"#;
        let mut shell = sandbox.command("bash");
        shell.args(["-c", pipeline, crate::support::CLTOP, format]);
        assert_eq!(shell.run().success().stderr, "");
    }
}

#[test]
fn a_descriptor_is_written_to_and_its_log_is_kept() {
    let sandbox = Sandbox::new();
    let script = r#"{ echo before; "$0" run "$2" "$3" -- "$1" 1 1; echo after; } >log 3>&1"#;
    for (option, name) in [("-o", "/dev/stdout"), ("-o", "/dev/fd/3"), ("--trace", "/dev/stdout")] {
        let mut shell = sandbox.command("sh");
        shell.args(["-c", script, crate::support::CLTOP, &sim(), option, name]).run().success();
        let log = std::fs::read_to_string(sandbox.path("log")).unwrap();
        let json = log.strip_prefix("before\n").unwrap().strip_suffix("after\n").unwrap();
        assert!(serde_json::from_str::<Value>(json).unwrap().is_object());
    }
}

#[test]
fn both_traces_show_the_peak_of_a_short_run_for_as_long_as_it_lasted() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "--trace=whole", "-o=run.json", "--", &sim(), "1", "1"]).success();
    sandbox.run(&["export", "run.json", "--format=trace", "-o=window"]).success();
    let peak = &sandbox.read_json("run.json")["processes"][0]["peak_bytes"];
    for file in ["whole", "window"] {
        let trace = sandbox.read_json(file);
        let events = trace["traceEvents"].as_array().unwrap();
        let counter: Vec<_> = events.iter().filter(|event| event["ph"] == "C").collect();
        let last = counter.iter().rposition(|event| event["args"]["bytes"] == *peak).unwrap();
        let launch = events.iter().find(|event| event["name"] == "forces").unwrap();
        assert!(counter[last + 1]["ts"].as_f64() > launch["ts"].as_f64(), "{file}: {counter:?}");
    }
}
