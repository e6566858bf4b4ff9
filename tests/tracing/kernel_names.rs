//! Kernels that share a name, or most of one.

use serde_json::json;

use crate::support::{Driver, Sandbox, assert_contains};
use crate::trace::{fields, program, trace};

#[test]
fn another_source_or_other_options_make_another_row() {
    let sandbox = Sandbox::new();
    let traced = trace(&sandbox, &[&program("names"), "same"]);
    let rows = traced.list("kernels").iter().filter(|row| row["name"] == "k");
    let mut rows: Vec<_> = rows.map(|row| fields(row, &["variant", "launches"])).collect();
    rows.sort_by_key(|row| row[0].as_u64());
    assert_eq!(rows, [json!([1, 13]), json!([2, 5]), json!([3, 7])]);
    assert_contains(&traced.stderr, "\nk #3 ");

    let of_second = traced.list("buffers").iter().filter(|it| it["kernel_variants"] == json!([2]));
    assert_eq!(Vec::from_iter(of_second.map(|it| &it["kernels"])), [&json!(["k"])]);
    assert_eq!(traced.spans("kernel").iter().filter(|span| span["variant"] == 3).count(), 7);
    let csv = sandbox.run(&["export", "trace.json", "--format", "csv"]).success().stdout;
    assert_eq!(
        csv.lines().filter(|row| row.starts_with("kernel,k,") && row.ends_with(",2")).count(),
        1
    );
}

/// PoCL makes a directory of a kernel's name, so it cannot run these.
#[test]
fn long_names_stay_whole_and_are_shown_demangled_with_their_ends() {
    let traced =
        trace(&Sandbox::with_drivers(&[Driver::Oclgrind]), &[&program("names"), "long", "300"]);
    for (number, launches) in [(1, 10), (2, 20)] {
        assert_eq!(traced.kernel(&format!("_ZTS301k{number:0300}"))["launches"], launches);
        assert_contains(&traced.stderr, &format!("\nk{:034}…{number:036} ", 0));
    }
}
