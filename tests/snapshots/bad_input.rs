//! Files that were edited, re-encoded or damaged.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};
use crate::{GPU_LIVE, GPU_RUN, fixture, fixture_json};

const FORMATS: [&str; 5] = ["json", "csv", "trace", "hlog", "text"];

#[test]
fn pretty_printing_reordering_a_bom_and_crlf_change_nothing() {
    let sandbox = Sandbox::with_drivers(&[]);
    // `Value` sorts its keys, which cltop does not.
    let pretty = format!("{:#}", fixture_json(GPU_RUN)).replace('\n', "\r\n");
    sandbox.write("edited.JSON", format!("\u{feff}\r\n{pretty}\r\n\r\n"));
    let [clean, edited] = [&fixture(GPU_RUN), "edited.JSON"]
        .map(|file| sandbox.run(&["export", file, "--format", "json"]).success().stdout);
    assert!(clean == edited);
}

#[test]
fn every_command_names_the_file_and_the_cause() {
    let sandbox = Sandbox::with_drivers(&[]);
    let (good, mut newer) = (fixture(GPU_RUN), fixture_json(GPU_RUN));
    newer["version"] = 3.into();
    sandbox.write("newer.json", newer.to_string());
    sandbox.write("cut.json", &std::fs::read(&good).unwrap()[..5000]);
    sandbox.write("foreign.json", r#"{"traceEvents": []}"#);
    sandbox.write("picture.png", b"\x89PNG\r\n\x1a\n");
    sandbox.write("empty.json", "");
    std::fs::File::create(sandbox.path("huge.json")).unwrap().set_len(1 << 40).unwrap();
    for (file, cause) in [
        ("newer.json", "format version 3"),
        ("cut.json", "truncated"),
        ("foreign.json", "not a cltop snapshot"),
        ("picture.png", "not a cltop snapshot"),
        ("empty.json", "empty"),
        ("huge.json", "larger than the limit of 256 MiB"),
        ("/dev/zero", "larger than the limit of 256 MiB"),
        ("missing.json", "No such file"),
        ("tmp", "directory"),
    ] {
        for command in
            [&["export", "--format=csv", &good, file][..], &["diff", file, &good], &["view", file]]
        {
            let refused = sandbox.run(command).exits_with(1);
            assert_contains(&refused.stderr, &format!("cannot open {file}: "));
            assert_contains(&refused.stderr, cause);
            assert_eq!(refused.stdout, "");
        }
    }
}

#[test]
fn a_crafted_histogram_is_refused_at_its_first_bad_bucket() {
    let sandbox = Sandbox::with_drivers(&[]);
    let mut crafted = fixture_json(GPU_RUN);
    let buckets: Vec<_> = (0..100_000u64).map(|at| json!([1_000_000 + at, u64::MAX])).collect();
    crafted["kernels"][0]["phases"]["running"]["buckets"] = buckets.into();
    sandbox.write("crafted.json", crafted.to_string());
    let refused = sandbox.run(&["export", "crafted.json", "--format=hlog"]).exits_with(1);
    assert_contains(&refused.stderr, "histogram");
}

/// Replaces about one in `rarity` of the numbers and lists with extreme ones of the same type.
fn distort(value: &mut Value, rarity: u32, random: &mut fastrand::Rng) {
    let is_hit = random.u32(..rarity) == 0;
    match value {
        Value::Object(fields) => {
            // Other values of these make the file invalid, and so test nothing further.
            let keep = ["version", "buckets", "device_count"];
            let free = fields.iter_mut().filter(|(key, _)| !keep.contains(&key.as_str()));
            for (key, field) in free {
                match field {
                    Value::Number(number) if number.is_u64() && random.u32(..rarity) == 0 => {
                        let is_wide = ["_ns", "bytes", "launches", "timed", "count", "commands"]
                            .iter()
                            .any(|end| key.ends_with(end));
                        *field = if is_wide && random.bool() { u64::MAX } else { 0 }.into();
                    }
                    _ => distort(field, rarity, random),
                }
            }
        }
        Value::Array(rows) if is_hit && rows.first().is_some_and(Value::is_object) => rows.clear(),
        Value::Array(rows) => {
            rows.truncate(60);
            rows.iter_mut().for_each(|row| distort(row, rarity, random));
        }
        Value::Number(number) if is_hit && number.is_f64() => {
            *value = [0.0, -1.0, 1e30][random.usize(..3)].into();
        }
        _ => {}
    }
}

/// The tests' build checks for overflow, so any unguarded arithmetic ends in a panic.
#[test]
fn extreme_numbers_crash_no_command() {
    let sandbox = Sandbox::with_drivers(&[]);
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..16 {
        let original = [GPU_RUN, GPU_LIVE][round % 2];
        let mut odd = fixture_json(original);
        distort(&mut odd, [2, 5, 20][round % 3], &mut random);
        sandbox.write("odd.json", odd.to_string());
        for format in FORMATS {
            let text = sandbox.run(&["export", "odd.json", "--format", format]).success().stdout;
            // A device's properties, which only JSON holds, contain the word NaN.
            assert!(format == "json" || !text.contains("NaN"), "{text}");
        }
        sandbox.run(&["diff", "odd.json", &fixture(original)]).success();
        sandbox.run(&["diff", "--json", &fixture(original), "odd.json"]).success().json();
        let other = fixture(crate::GPU_SLOWER_RUN);
        let method = ["--all", "--counts"][round / 2 % 2];
        sandbox.run(&["diff", method, "odd.json", &other, "--vs", "odd.json", &other]).success();
        sandbox.run(&["export", "odd.json", &other, "--format=text"]).success();

        let mut view = sandbox.terminal(&["view", "odd.json"], 132, 40);
        view.wait_for("Overview");
        view.send("1\r2\r3\r\r4\r\r5\r+-6\r7\r8q");
        assert!(view.wait_for_exit().success(), "round {round}: {}", view.text());
    }
}
