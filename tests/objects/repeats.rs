//! Transfers that are counted in place.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{Traced, lives, trace_command};

fn run(case: &str) -> Traced {
    trace_command(&Sandbox::new(), [lives().as_ref(), case.as_ref()])
}

#[test]
fn each_buffer_gets_its_own_traffic_and_runs_of_small_transfers() {
    let Traced(snapshot) = run("repeated_transfers");
    let list = |key| snapshot[key].as_array().unwrap().iter();
    let buffer = list("buffers").find(|buffer| buffer["size_bytes"] == 15 << 10).unwrap();
    let traffic =
        ["transfers_in", "bytes_in", "transfers_out", "bytes_out"].map(|key| &buffer[key]);
    assert_eq!(json!(traffic), json!([300, 150 * 1028, 50, 200]));

    // The reads follow a launch, and the refused write is left out.
    let site: &Value = list("stacks").find(|stack| stack["id"] == buffer["stack"]).unwrap();
    let (account, runs) = (&site["account"], (1 + 2 + 3) + 3);
    assert_eq!(account["piecemeal_runs"], runs);
    assert_eq!(account["piecemeal"], json!({"count": runs * 49, "bytes": runs * 49 * 4}));
}

#[test]
fn a_repeated_transfer_is_still_checked_once_its_buffer_is_mapped_or_released() {
    let traced = run("repeated_then_mapped");
    traced.says("clEnqueueWriteBuffer at write_start").says("mapped for reading");
    let uses = &traced.0["processes"][0]["evidence"]["objects"]["uses_while_mapped"];
    assert_eq!(uses[0]["count"], 3);
    run("repeated_then_released").says("was given a released buffer");
}
