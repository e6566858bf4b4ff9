//! A call that breaks a long routine is seen as well as if it had been the first.

use serde_json::json;

use crate::faulty_pocl;
use crate::support::Sandbox;
use crate::trace::{Trace, fields, number, program, trace_unchanged};

fn trace(scenario: &str) -> Trace {
    trace_unchanged(&Sandbox::new(), &[&program("shortcuts"), scenario])
}

#[test]
fn a_work_size_that_differs_in_one_number_has_its_own_count() {
    let traced = trace("sizes");
    let shapes = traced.kernel("count")["shapes"].as_array().unwrap().iter();
    let mut launches = Vec::from_iter(shapes.map(|shape| number(&shape["launches"])));
    launches.sort_unstable();
    assert_eq!(launches, [1, 2, 3, 4, 5, 6, 12_000]);
}

#[test]
fn a_refused_command_is_a_failure_and_no_launch() {
    let sandbox = faulty_pocl::sandbox(&[("REFUSE_EVERY", "2001")]);
    let traced = trace_unchanged(&sandbox, &[&program("shortcuts"), "refused"]);
    let failures = traced.process()["failed_calls"].as_array().unwrap().iter();
    let failures = failures.map(|failure| fields(failure, &["call", "error", "count"]));
    let expected = [
        json!(["clEnqueueNDRangeKernel", "CL_OUT_OF_RESOURCES", 5]),
        json!(["clEnqueueMarkerWithWaitList", "CL_INVALID_EVENT_WAIT_LIST", 5]),
    ];
    assert_eq!((Vec::from_iter(failures), traced.launches()), (expected.into(), vec![10_000]));
}

#[test]
fn the_last_launchs_changed_argument_is_shown() {
    assert_eq!(trace("arguments").kernel("count")["arguments"][1]["value"], "77");
}

#[test]
fn retained_events_are_counted_and_hide_their_timestamps() {
    let traced = trace("events");
    assert_eq!(traced.stdout, "-7\n-7\n");
    assert_eq!(traced.kernel("count")["live_events"], 2);
    assert_eq!(traced.process()["live_objects"]["events"], 2);
}
