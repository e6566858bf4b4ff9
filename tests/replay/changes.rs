//! `--source`, `--options`, `--local`, `--watch` and `--tune`.

use bytemuck::cast_slice;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::builder::CaptureBuilder;
use crate::support::{Run, assert_contains, wait_for};
use crate::{SCALE, replay, sandbox_with, scale};

/// Exact in any order, and thousands of times slower than its last line alone.
const WASTEFUL: &str = "kernel void k(global int *out) {
    for (volatile int i = 0; i < ROUNDS; i++) {}
    out[get_global_id(0)] = 7;
}";

#[test]
fn options_follow_the_captured_ones_and_give_the_ratio() {
    let mut capture =
        CaptureBuilder::new("k", WASTEFUL, &[64]).output(&[0; 256], cast_slice(&[7; 64]));
    capture.launch.program.options = "-DROUNDS=500000".into();
    let report = replay(&sandbox_with(&capture), &["--options", "-DROUNDS=1"], 0);
    assert_eq!(report["options"], "-DROUNDS=500000 -DROUNDS=1");
    let change = &report["change"];
    let times =
        change["original_median_ns"].as_f64().unwrap() / report["median_ns"].as_f64().unwrap();
    assert_eq!(change["speedup"], times);
    assert!(times > 1.0 && change["uncertainty"].as_f64().unwrap() > 0.0, "{change}");
}

#[test]
fn an_edit_is_read_as_editors_save_it() {
    let sandbox = sandbox_with(&scale());
    sandbox.run(&["replay", "k.clcap", "--write-source", "my kernel.cl"]).success();
    assert_eq!(sandbox.read("my kernel.cl"), SCALE);
    let edited = format!(
        "#define ADD(a, b) \\\n (a + b)\n{}",
        SCALE.replace("data[i] + in[i] * factor", "ADD(in[i] * factor, data[i])")
    );
    let windows =
        [b"\xef\xbb\xbf// caf\xe9\r\n\r\n", edited.replace('\n', "\r\n").trim_end().as_bytes()]
            .concat();
    sandbox.write("my kernel.cl", windows);
    assert_eq!(
        replay(&sandbox, &["--source", "my kernel.cl", "--local", "64, 1, 1"], 0)["local"],
        json!([64])
    );
    sandbox.write("wide.cl", Vec::from_iter(SCALE.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_contains(
        replay(&sandbox, &["--source", "wide.cl"], 1)["error"].as_str().unwrap(),
        "save it as UTF-8",
    );
}

#[test]
fn rounding_passes_only_with_a_tolerance() {
    let sandbox = sandbox_with(&scale());
    sandbox.write("edit.cl", SCALE.replace("* factor", "* (factor + 0x1p-21f)"));
    let text = sandbox.run(&["replay", "k.clcap", "--source", "edit.cl"]).exits_with(3).stdout;
    assert_contains(&text, "--tolerance 1e-6 accepts it");
    assert_eq!(
        replay(&sandbox, &["--source", "edit.cl", "--tolerance", "1e-6"], 0)["matches"],
        true
    );
}

#[test]
fn the_tolerance_suggested_for_floats_does_not_loosen_doubles() {
    let source = "kernel void k(global float *f, global double *d) { *f = 1.0f; *d = 0.1; }";
    let capture = CaptureBuilder::new("k", source, &[1])
        .output(&[0; 4], &1.0_f32.to_le_bytes())
        .output(&[0; 8], &0.1_f64.to_le_bytes());
    let (sandbox, rounded) = (sandbox_with(&capture), source.replace("1.0f", "1.0000001f"));
    sandbox.write("single.cl", rounded.replace("0.1;", "0.1f;"));
    sandbox.write("edit.cl", rounded);
    let text = sandbox.run(&["replay", "k.clcap", "--source", "edit.cl"]).exits_with(3).stdout;
    assert_contains(&text, "--tolerance float=1e-6 accepts it");
    for (edit, tolerance, status) in
        [("edit.cl", "float=1e-6", 0), ("single.cl", "float=1e-6", 3), ("single.cl", "1e-6", 0)]
    {
        replay(&sandbox, &["--source", edit, "--tolerance", tolerance], status);
    }
}

#[test]
fn the_report_says_what_was_not_written_and_quotes_no_error_within_tolerance() {
    let source = "kernel void k(global float *x) { x[0] += 1e6f; x[1] += 0.25f; x[2] += 0.25f; }";
    let (before, after) = ([0.0_f32, 1e6, 1e6], [1e6_f32, 1e6 + 0.25, 1e6 + 0.25]);
    let capture = CaptureBuilder::new("k", source, &[1]);
    let sandbox = sandbox_with(&capture.output(cast_slice(&before), cast_slice(&after)));
    sandbox.write("edit.cl", "kernel void k(global float *x) { x[0] += 1000007.0f; }");
    let command = ["replay", "k.clcap", "--source", "edit.cl", "--tolerance", "1e-5"];
    let text = sandbox.run(&command).exits_with(3).stdout;
    assert_contains(&text, "2 of 3 values differ, by up to 0.2500");
    assert_contains(&text, "2 of them not written");
}

#[test]
fn watching_answers_each_save_and_outlives_errors_crashes_and_hangs() {
    let mut sandbox = sandbox_with(&scale());
    sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "8");
    let mut watcher = sandbox.cltop(&["replay", "k.clcap", "--watch", "--json"]).start();
    let answer = |number: usize| -> Value {
        let line = || {
            watcher
                .stdout()
                .split_inclusive('\n')
                .nth(number)
                .filter(|it| it.ends_with('\n'))
                .map(String::from)
        };
        serde_json::from_str(&wait_for("an answer", line)).unwrap()
    };
    assert_eq!(answer(0)["matches"], true);
    let failures = [
        ("nonsense;", " scale.cl:3:5: "),
        ("data[i + (1L << 44)] = 1;", "crashed (SIGSEGV)"),
        ("while (*(volatile global float *)in >= 0) {}", "hung"),
    ];
    for (number, (statement, cause)) in (1..).zip(failures) {
        // As editors do: a new file takes the old one's name.
        let draft =
            sandbox.write("draft", SCALE.replace("data[i] =", &format!("{statement} data[i] =")));
        std::fs::rename(draft, sandbox.path("scale.cl")).unwrap();
        let report = answer(number);
        assert_contains(report["error"].as_str().unwrap(), cause);
        assert_eq!(report["matches"], Value::Null);
    }
    sandbox.write("scale.cl", SCALE.replace('+', "-"));
    assert_eq!(answer(4)["matches"], false);
    watcher.signal(Signal::SIGINT);
    watcher.finish().exits_with(130);
    assert_eq!(sandbox.files("tmp"), [""; 0]);
}

#[test]
fn tuning_recommends_no_size_that_changes_the_output() {
    // The driver chose the size, so tuning may vary it. Every size but 16 skips the work.
    let source = "kernel void k(global int *out) {
        if (get_local_size(0) == 16) { for (volatile int i = 0; i < 9999; i++) {} out[get_global_id(0)] = 7; }
    }";
    let capture = CaptureBuilder::new("k", source, &[16]).output(&[0; 64], cast_slice(&[7; 16]));
    let mut sandbox = sandbox_with(&capture);
    sandbox.set_env("POCL_MAX_PTHREAD_COUNT", "1");
    let report = replay(&sandbox, &["--tune"], 0);
    let trials = report["tuning"]["trials"].as_array().unwrap();
    assert!(trials.len() > 2);
    trials.iter().for_each(|it| assert_eq!(it["matches"], it["change"] == "local 16", "{it}"));
    assert!([json!([0, 0, 0]), json!([16, 1, 1])].contains(&report["best"]["local"]));
    assert_eq!(report["best"]["options"], "");
    let loosest = report["tuning"]["loosened"][3]["change"].as_str().unwrap();
    assert!(loosest.ends_with("-cl-fast-relaxed-math"), "{loosest}");
}

#[test]
fn a_trial_names_the_size_that_it_builds_on() {
    // Groups of 1 waste their time. The macro hides that from the scan for work-group functions.
    let source = "#define JOIN(a, b) a##b
    kernel void k(global int *out) {
        if (JOIN(get_lo, cal_size)(0) == 1) for (volatile int i = 0; i < 999999; i++) {}
        out[get_global_id(0)] = 7;
    }";
    let capture =
        CaptureBuilder::new("k", source, &[2]).local(&[1]).output(&[0; 8], cast_slice(&[7; 2]));
    let report = replay(&sandbox_with(&capture), &["--tune"], 0);
    let best = report["best"]["changes"][0].as_str().unwrap_or_else(|| panic!("{report}"));
    assert_eq!(report["tuning"]["loosened"][0]["change"], format!("{best} and -cl-mad-enable"));
}

#[test]
fn a_huge_value_that_is_never_written_excuses_no_error() {
    let source =
        "kernel void k(global float *y) { int i = get_global_id(0); y[i] = 2.0f * (i + 1); }";
    let mut before = [0.0_f32; 288];
    before[287] = 1e33;
    let mut after = before;
    (0..256).for_each(|index| after[index] = 2.0 * (index + 1) as f32);
    let capture = CaptureBuilder::new("k", source, &[256]);
    let sandbox = sandbox_with(&capture.output(cast_slice(&before), cast_slice(&after)));
    sandbox.write("large.cl", source.replace("2.0f", "(i == 40 ? 2000.0f : 2.5f)"));
    let text = sandbox.run(&["replay", "k.clcap", "--source", "large.cl"]).exits_with(3).stdout;
    assert_contains(&text, "first at [0]: 2.5, captured as 2.0");
    assert_contains(&text, "worst at [40]: 82000.0, captured as 82.0, off by 999 times its size");
    assert!(!text.contains("rounding"), "{text}");
    sandbox.write("stray.cl", source.replace("(i + 1);", "(i + 1); y[260] = 1e-20f;"));
    for (edit, worst, strays) in [("large.cl", 40, 0), ("stray.cl", 260, 1)] {
        let report = replay(&sandbox, &["--source", edit, "--tolerance", "1e-6"], 3);
        let difference = &report["buffers"][0]["difference"];
        assert_eq!([&difference["worst"]["index"], &difference["stray_values"]], [worst, strays]);
    }
}

#[test]
fn tuning_leaves_the_size_of_a_kernel_that_uses_its_group() {
    let source = "kernel void k(global int *out) { out[get_group_id(0)] = 7; }";
    let capture =
        CaptureBuilder::new("k", source, &[64]).local(&[32]).output(&[0; 8], cast_slice(&[7; 2]));
    let report = replay(&sandbox_with(&capture), &["--tune"], 0);
    assert_eq!(
        (&report["best"]["local"], &report["best"]["speedup"]),
        (&json!([32, 1, 1]), &json!(1.0))
    );
    assert_eq!(report["tuning"]["trials"], json!([]));
}
