//! Intel's runtime for CPUs: the one driver here with USM, SPIR-V and the integer dot product.

#![cfg(target_arch = "x86_64")]

#[allow(dead_code, reason = "the tests of attaching use the rest")]
#[path = "../attach/job.rs"]
mod job;
#[allow(dead_code, reason = "the tests of benchmarks use the rest")]
#[path = "../bench/results.rs"]
mod results;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the tests of tracing use the rest")]
#[path = "../tracing/trace.rs"]
mod trace;

mod replay;
mod tracing;

use job::Job;
use support::{Driver, Run, Sandbox, Signal, compile, repository};

/// With the SPIR-V program as `scale.spv`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_drivers(&[Driver::Intel]);
    let mut assemble = sandbox.command("spirv-as");
    assemble.args(["--target-env", "spv1.0", "-o", "scale.spv"]);
    assemble.arg(repository("tests/intel/programs/scale.spvasm")).run().success();
    sandbox
}

fn cases() -> String {
    compile::program("intel/programs/cases.c", &["-lOpenCL"]).display().to_string()
}

#[test]
fn the_integer_dot_product_is_measured() {
    let results = results::bench(&sandbox(), "--only compute", 0);
    let row = results.row("compute.int8_dot");
    assert!(row.median > Some(0.0) && row.unit == "GOPS", "{row:?}");
}

#[test]
fn attaching_counts_exactly_and_times_through_a_twin_queue() {
    let sandbox = sandbox();
    let mut job = Job::start(&sandbox, "idle");
    let mut cltop = job.attach(&sandbox, &[]);
    // The first commands after attaching are counted and not timed.
    std::thread::sleep(std::time::Duration::from_millis(100));
    job.ask("launch 1000");
    cltop.signal(Signal::SIGINT);
    cltop.finish().success();
    job.ask("launch 100");
    job.finish();

    let snapshot = sandbox.read_json("attached.json");
    let kernel = &snapshot["kernels"][0];
    assert_eq!(trace::fields(kernel, &["launches", "rejected"]), serde_json::json!([1000, 0]));
    assert!(kernel["p50_ns"].as_u64() > Some(0));
    assert_eq!(snapshot["processes"][0]["timing_methods"][0], "twin_queue");
}
