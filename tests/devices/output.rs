//! What `cltop devices` prints, and where.

use std::fs::File;
use std::io;

use crate::script::Script;
use crate::support::{Run, Sandbox, assert_contains};
use crate::{devices_json, faulty_pocl, field_values};

#[test]
fn the_json_is_a_snapshot_with_the_host() {
    let snapshot = devices_json(&Sandbox::new());
    assert_eq!(snapshot["format"], "cltop-snapshot");
    assert_eq!(field_values(&snapshot["devices"], "id"), ["0:0"]);
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert_eq!(snapshot["host"]["kernel"], kernel.trim());
    assert!(snapshot["host"]["memory_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_search_keeps_the_properties_with_every_word() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(&["devices", "--search", "VECTOR native float"]).success().stdout;
    let lines: Vec<_> = text.lines().skip(2).collect();
    assert!(matches!(lines[..], ["Vector widths", row] if row.contains("Native float")), "{text}");
    let nothing = sandbox.run(&["devices", "cpu", "--search", "zebra"]).success().stdout;
    assert_contains(&nothing, "No property matches \"zebra\".");
}

#[test]
fn listing_creates_no_context() {
    let sandbox = faulty_pocl::sandbox(&[("LOG", "calls")]);
    sandbox.run(&["devices", "0:0"]).success();
    assert_contains(&sandbox.read("calls"), "clGetDeviceInfo");
    assert!(!sandbox.read("calls").contains("clCreateContext"));
}

const PRINTING_COMMANDS: [&[&str]; 6] = [
    &["devices"],
    &["devices", "0:0"],
    &["devices", "--json"],
    &["doctor"],
    &["man"],
    &["completions", "bash"],
];

#[test]
fn a_broken_pipe_ends_it_quietly() {
    let (sandbox, _) = Script::card("Card").alone();
    for args in PRINTING_COMMANDS {
        let (_, writer) = io::pipe().unwrap();
        let output = sandbox.cltop(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{args:?}");
    }
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let (sandbox, _) = Script::card("Card").alone();
    for args in PRINTING_COMMANDS {
        let output =
            sandbox.cltop(args).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{args:?}");
        assert_contains(&String::from_utf8_lossy(&output.stderr), "No space left on device");
    }
}

#[test]
fn a_decimal_comma_locale_changes_no_number() {
    let (mut sandbox, _) = Script::card("Card").memory(3 << 29).alone();
    let locale = sandbox.path("de_DE.UTF-8");
    sandbox.command("localedef").args(["-i", "de_DE", "-f", "UTF-8"]).arg(locale).run().success();
    sandbox.set_env("LOCPATH", sandbox.root().to_owned());
    sandbox.set_env("LC_ALL", "de_DE.UTF-8");
    assert_eq!(sandbox.command("printf").args(["%.1f", "1"]).run().stdout, "1,0");

    assert_contains(&sandbox.run(&["devices"]).success().stdout, " 1.50 GiB ");
    let device = &devices_json(&sandbox)["devices"][0];
    assert_eq!(device["global_memory_bytes"], 3_u64 << 29);
    assert_eq!(device["opencl_version"], "3.0");
}
