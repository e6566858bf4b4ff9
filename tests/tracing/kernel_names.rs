//! Kernels that share a name, or most of one.

use serde_json::{Value, json};

use crate::support::{Driver, Sandbox, assert_contains};
use crate::trace::{fields, program, trace};

/// Of the third variant in the scenario `digits`.
const THIRD_CODE: &str = "d27d63953785e801";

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
        csv.lines()
            .filter(|row| row.starts_with("kernel,k,") && row.rsplit(',').nth(1) == Some("2"))
            .count(),
        1
    );
}

/// The variant, launches and code of each row of `k`.
fn rows_of_k(snapshot: &Value) -> Vec<Value> {
    let rows = snapshot["kernels"].as_array().unwrap().iter().filter(|row| row["name"] == "k");
    let mut rows = Vec::from_iter(rows.map(|row| fields(row, &["variant", "launches", "code"])));
    rows.sort_by_key(|row| row[0].as_u64());
    rows
}

#[test]
fn a_variant_is_known_by_its_code_in_every_process_run_and_merged_file() {
    let (sandbox, names) = (Sandbox::new(), program("names"));
    let alone = trace(&sandbox, &[&names, "digits", "3"]);
    sandbox.write("alone.json", alone.snapshot.to_string());
    // Later releases must give this code the same hash.
    assert_eq!(rows_of_k(&alone.snapshot), [json!([1, 3, THIRD_CODE])]);
    assert!(!alone.stderr.contains("k #"), "{}", alone.stderr);

    let both = trace(&sandbox, &["sh", "-c", &format!("{names} digits 23; {names} digits 32")]);
    let rows = rows_of_k(&both.snapshot);
    assert_ne!(rows[0][2], THIRD_CODE);
    let [second, third] = [json!([1, 2, rows[0][2]]), json!([2, 3, THIRD_CODE])];
    assert_eq!(rows, [&second, &second, &third, &third].map(Value::clone));
    assert_contains(&both.stderr, "\nk #2 shares its name with an earlier kernel");
    for (label, row) in [("k", &second), ("k #2", &third)] {
        let code = &row[2].as_str().unwrap()[..6];
        assert_contains(&both.stderr, &format!("\n  {label}: code {code}, launched at "));
    }

    let merged = sandbox.run(&["export", "alone.json", "trace.json", "--format", "json"]);
    let merged: Value = serde_json::from_str(&merged.success().stdout).unwrap();
    assert_eq!(rows_of_k(&merged), [json!([1, 9, THIRD_CODE]), json!([2, 4, second[2]])]);
    let lanes = merged["timeline"].as_array().unwrap().iter();
    let spans = lanes.flat_map(|lane| lane["spans"].as_array().unwrap());
    assert_eq!(spans.filter(|span| span["variant"] == 2).count(), 4);
}

#[test]
fn a_capture_numbers_variants_as_the_table_does() {
    let sandbox = Sandbox::new();
    let traced = trace(&sandbox, &["--capture", "k #2:3", &program("names"), "digits", "23"]);
    assert_contains(&traced.stderr, "saved launch 3 of k #2");
}

#[test]
fn a_source_is_kept_whole_and_once_or_says_that_it_is_cut() {
    let (sandbox, names) = (Sandbox::new(), program("names"));
    let large_builds = |script: &str| {
        let traced = trace(&sandbox, &["sh", "-c", script]);
        let builds = traced.list("builds").iter().filter(|build| build["options"] != "-DRIG");
        Vec::from_iter(builds.cloned())
    };
    let length = |build: &Value| build["source"].as_str().map(str::len);

    let builds = large_builds(&format!("{names} large 412000; {names} large 412000"));
    assert_eq!(Vec::from_iter(builds.iter().map(length)), [Some(412_000), None, None, None]);
    let first = json!([builds[0]["source_hash"].as_str().unwrap(), null]);
    assert!(builds.iter().all(|build| fields(build, &["source_hash", "source_is_cut"]) == first));

    let builds = large_builds(&format!("{names} large 9000000"));
    assert_eq!(Vec::from_iter(builds.iter().map(length)), [Some(4 << 20), None]);
    assert!(builds.iter().all(|build| build["source_is_cut"] == true));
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
