//! A change that cannot be made is an error, and the program runs as it was written.

use crate::support::{Sandbox, assert_contains};
use crate::{EDIT, USE_EDIT, run, with_edit};

const AS_WRITTEN: &str = "mark 10 2\nother 10 2\nmark 10 2\n";

#[track_caller]
fn assert_refused(sandbox: &Sandbox, options: &[&str], cause: &str) {
    let refused = run(sandbox, options, &["plain"]).exits_with(1);
    assert_eq!(refused.stdout, AS_WRITTEN);
    let words = Vec::from_iter(refused.stderr.split_whitespace()).join(" ");
    assert_contains(&words, cause);
    assert_contains(&words, "No findings.");
}

#[test]
fn a_file_that_does_not_fit_is_refused_with_its_cause() {
    let required = "__attribute__((reqd_work_group_size(4, 1, 1))) kernel";
    for (old, new, cause) in [
        ("FACTOR", "unknown", "edit.cl:2:18: use of undeclared identifier 'unknown'"),
        ("mark", "renamed", "no kernel of this name"),
        ("int n", "int n, int more", "the number of parameters from 2 to 3"),
        ("int n", "float n", "parameter 1 (n) from int to float"),
        ("global int", "global float", "parameter 0 (out) from global int* to global float*"),
        ("global int *out, int n", "int n, global int *out", "moves the parameter n"),
        ("kernel", required, "does not allow the work-group size"),
    ] {
        assert_refused(&with_edit(EDIT.replace(old, new)), USE_EDIT, cause);
    }
}

#[test]
fn a_pointer_may_be_read_in_wider_vectors() {
    let edit = "kernel void mark(global int2 *restrict to, const uint n) { *to = (int2)(n, 7); }";
    let changed = run(&with_edit(edit), USE_EDIT, &["clone"]).success();
    assert_eq!(changed.stdout, "mark 5 7\n".repeat(2));
}

#[test]
fn options_and_sizes_that_do_not_fit_are_refused() {
    let sandbox = with_edit(EDIT);
    assert_refused(&sandbox, &["--options", "mark=-cl-no-such"], "refuses the options");
    assert_refused(&sandbox, &["--local", "mark=5"], "does not divide a launch of 12 work-items");
    assert_refused(&sandbox, &[USE_EDIT, &["--local", "mark=2,2"]].concat(), "does not divide");
    assert_refused(
        &sandbox,
        &["--local", "othre=4"],
        "no such kernel was launched; try other, mark",
    );
    let partly = run(&sandbox, &["--local", "mark=3"], &["plain"]).exits_with(1);
    assert_eq!(partly.stdout, "mark 10 3\nother 10 2\nmark 10 2\n");
    assert_contains(&partly.stderr, "mark with local 3: 1 launch");
}

#[test]
fn options_cannot_act_on_a_binary_from_an_earlier_run() {
    let (sandbox, scenario) = (Sandbox::new(), ["cached", "-DFACTOR=2"]);
    run(&sandbox, &[], &scenario).success();
    let refused = run(&sandbox, &["--options", "-DX"], &scenario).exits_with(1);
    assert_contains(&refused.stderr, "loaded it as a binary");
}

#[test]
fn bad_input_stops_the_run_before_it_starts() {
    let sandbox = with_edit(EDIT);
    sandbox.write("wide.cl", b"\xff\xfek\0");
    for (options, status, cause) in [
        (&["--source", "mark=gone.cl"][..], 1, "cannot use gone.cl"),
        (&["--source", "mark=wide.cl"], 1, "save it as UTF-8"),
        (&["--source", "edit.cl"], 2, "as in blur=blur.cl"),
        (&["--source", "mark=edit.cl", "--source", "mark=edit.cl"], 2, "names mark twice"),
        (&["--local", "16,16"], 2, "as in blur=16,16"),
        (&["--local", "mark=0,4"], 2, "above 0"),
        (&["--options", "fast"], 2, "give build options"),
    ] {
        let stopped = run(&sandbox, options, &["plain"]).exits_with(status);
        assert_eq!(stopped.stdout, "");
        assert_contains(&stopped.stderr, cause);
    }
}
