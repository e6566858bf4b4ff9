//! Sampling, the timeline, and drivers whose timestamps are wrong.

use serde_json::{Value, json};

use crate::faulty_pocl;
use crate::support::{Driver, Sandbox, assert_contains};
use crate::trace::{Trace, fields, number, program, trace};

fn interval(span: &Value) -> (u64, u64) {
    (number(&span["start_ns"]), number(&span["end_ns"]))
}

#[test]
fn long_kernels_are_all_timed_and_estimates_of_short_ones_are_marked() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "mixed"]);
    assert_eq!(fields(traced.kernel("slow"), &["launches", "timed"]), json!([80, 80]));
    let short = traced.kernel("count");
    assert_eq!(short["launches"], 20_000);
    assert!((64..20_000).contains(&number(&short["timed"])), "{}", short["timed"]);

    assert!(number(&short["total_error_ns"]) > 0 && traced.kernel("slow")["total_error_ns"] == 0);

    let row = |name| traced.stderr.lines().position(|line| line.starts_with(name)).unwrap();
    let is_marked = |name| traced.stderr.lines().nth(row(name)).unwrap().contains('~');
    assert_eq!((is_marked("count "), is_marked("slow ")), (true, false));
    let total = |name| number(&traced.kernel(name)["total_ns"]);
    assert_eq!(row("slow ") < row("count "), total("slow") > total("count"));

    let untimed: u64 = traced.spans("untimed").iter().map(|span| number(&span["commands"])).sum();
    assert_eq!(traced.spans("kernel").len() as u64 + untimed, 20_080);
}

#[test]
fn a_launch_that_a_gpu_holds_up_puts_the_sample_in_doubt() {
    let sandbox = faulty_pocl::sandbox(&[("DISCRETE", "1"), ("STALL_EVERY", "4000")]);
    let traced = trace(&sandbox, &[&program("commands"), "launch", "20000"]);
    let doubtful_ns = number(&traced.snapshot["processes"][0]["doubtful_ns"]);
    assert!(doubtful_ns > 100_000_000, "{doubtful_ns}");
    assert!(number(&traced.kernel("count")["total_error_ns"]) > 100_000_000);
    assert_contains(traced.stderr.lines().find(|line| line.starts_with("count ")).unwrap(), "±");
}

#[test]
fn exact_times_every_launch() {
    let traced = trace(&Sandbox::new(), &["--exact", &program("commands"), "launch", "6000"]);
    let kernel = traced.kernel("count");
    assert_eq!(fields(kernel, &["launches", "timed", "rejected"]), json!([6000, 6000, 0]));
    let durations =
        traced.spans("kernel").into_iter().map(interval).map(|(start, end)| end - start);
    assert_eq!(kernel["total_ns"], durations.sum::<u64>());
    assert!(!traced.stderr.lines().find(|line| line.starts_with("count ")).unwrap().contains('~'));
}

#[test]
fn kernels_lie_between_their_enqueueing_and_the_wait_on_any_device_clock() {
    // PoCL counts from the boot, and Oclgrind from 1970.
    for driver in [Driver::Pocl, Driver::Oclgrind] {
        let traced =
            trace(&Sandbox::with_drivers(&[driver]), &[&program("commands"), "paced", "20"]);
        let (kernels, waits) = (traced.spans("kernel"), traced.spans("wait"));
        assert_eq!((kernels.len(), traced.spans("build").len()), (20, 1));
        for (kernel, next) in kernels.iter().zip(&kernels[1..]) {
            let (start, end) = interval(kernel);
            assert!(number(&kernel["queued_ns"]) <= start && end < number(&next["queued_ns"]));
        }
        assert_eq!(traced.process()["host_time"]["waits"], waits.len());
        assert_eq!(traced.problems(), "[]");
    }
}

#[test]
fn the_busy_share_is_the_union_of_overlapping_queues() {
    let traced = trace(&Sandbox::new(), &[&program("commands"), "overlap"]);
    let spans = [traced.spans("kernel"), traced.spans("transfer")].concat();
    let mut intervals: Vec<_> = spans.into_iter().map(interval).collect();
    intervals.sort_unstable();
    let (mut busy, mut until) = (0, 0);
    for &(start, end) in &intervals {
        busy += end.saturating_sub(start.max(until));
        until = end.max(until);
    }
    let expected = busy as f64 / (until - intervals[0].0) as f64;
    let fraction = traced.process()["device_busy_fraction"].as_f64().unwrap();
    assert!((fraction - expected).abs() < 1e-9 && fraction < 1.0, "{fraction} for {expected}");
}

fn with_timestamps(fault: &str, every: &str) -> Trace {
    let sandbox = faulty_pocl::sandbox(&[("TIMESTAMPS", fault), ("TIMESTAMPS_EVERY", every)]);
    trace(&sandbox, &[&program("commands"), "paced", "40"])
}

#[test]
fn a_bad_interval_is_rejected_and_counted_and_the_others_stay() {
    let weight = |kernel: &Value, phase: &str| -> u64 {
        let buckets = kernel["phases"][phase]["buckets"].as_array().unwrap();
        buckets.iter().map(|bucket| number(&bucket[1])).sum()
    };
    for (fault, kept) in [
        ("end-before-start", [40, 40, 30]),
        ("submit-after-start", [40, 30, 40]),
        ("zeros", [30, 30, 30]),
    ] {
        let traced = with_timestamps(fault, "4");
        let kernel = traced.kernel("count");
        assert_eq!(fields(kernel, &["launches", "timed", "rejected"]), json!([40, kept[2], 10]));
        assert_eq!(["queued", "submitted", "running"].map(|phase| weight(kernel, phase)), kept);
        assert_contains(&traced.stderr, "10 launches had timestamps that made no sense");
    }
}

#[test]
fn an_unreliable_timer_is_called_so_and_gives_no_times() {
    for fault in ["placeholders", "too-small", "too-large"] {
        let traced = with_timestamps(fault, "1");
        let keys = ["launches", "timed", "rejected", "total_ns", "p50_ns"];
        assert_eq!(
            fields(traced.kernel("count"), &keys),
            json!([40, 0, 40, null, null]),
            "{fault}"
        );
        assert!(traced.process()["device_busy_fraction"].is_null());
        assert!(traced.spans("kernel").is_empty());
        let steps = &traced.process()["loops"][0];
        assert_eq!(fields(steps, &["device_ns", "idle_ns"]), json!([0, 0]), "{fault}");
        let keys = ["name", "timed", "total_ns"];
        assert_eq!(fields(&steps["commands"][0], &keys), json!(["count", 0, null]), "{fault}");
        assert_contains(&traced.stderr, "timer is unreliable");
    }
}
