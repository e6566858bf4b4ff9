//! Drivers whose answers are odd.

use opencl_sys::*;

use crate::script::{Fault, Script};
use crate::support::{Driver, Sandbox, assert_contains};
use crate::{devices_json, field_values, only_problem};

#[test]
fn odd_names_are_cleaned_and_still_select() {
    let long = format!("Long {}", "x".repeat(4000));
    let cut = format!("{}…", &long[..255]);
    let names: [(&[u8], &str, &str); 6] = [
        (b"Inner\0junk", "Inner", "inner"),
        (b"   Padded \t card   ", "Padded card", "PADDED card"),
        (b"Latin \xe9\xff", "Latin \u{fffd}\u{fffd}", "latin"),
        (b"\x1b[2J\x1b]0;title\x07Escaped\r\n\xc2\x9b", "?[2J?]0;title?Escaped ?", "escaped"),
        (long.as_bytes(), &cut, &long),
        (b"", "(unnamed device)", "unnamed"),
    ];
    let platform = Script::default().platform("\x1b[31mRed\n");
    let (sandbox, _) = names.iter().fold(platform, |script, name| script.device(name.0)).alone();

    assert_eq!(field_values(&devices_json(&sandbox)["devices"], "name"), names.map(|name| name.1));
    for (index, (_, shown, typed)) in names.iter().enumerate() {
        let text = sandbox.run(&["devices", typed]).success().stdout;
        assert_eq!(text.lines().next().unwrap(), format!("0:{index}  {shown}"));
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    }
    // This driver runs no kernel.
    for (command, status) in [("devices", 0), ("doctor", 1)] {
        let text = sandbox.run(&[command]).exits_with(status).stdout;
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    }
}

#[test]
fn an_overrun_is_absorbed_measured_and_listed_among_the_quirks() {
    for (bytes, reported) in [(1, "1 byte past"), (4096, "4,096 bytes past")] {
        let script = Script::card("Sloppy").in_query(CL_DEVICE_NAME, Fault::Overrun(bytes));
        let (sandbox, _) = script.alone();
        let snapshot = devices_json(&sandbox);
        assert_eq!(field_values(&snapshot["devices"], "name"), ["Sloppy"]);
        assert_eq!(field_values(&snapshot["devices"][0]["quirks"], "name"), ["query-overrun"]);
        let expected = format!("{reported} the end of the buffer for CL_DEVICE_NAME");
        assert_contains(&only_problem(&snapshot), &expected);
        assert_contains(&sandbox.run(&["devices", "0:0"]).success().stdout, &expected);
    }
}

#[test]
fn an_overrun_past_the_slack_stops_in_that_very_call() {
    let script =
        Script::card("Wild").in_query(CL_DEVICE_MAX_COMPUTE_UNITS, Fault::Overrun(1 << 20));
    let snapshot = devices_json(&script.alone().0);
    assert_eq!(field_values(&snapshot["devices"], "name"), ["Wild"]);
    assert!(snapshot["devices"][0]["compute_units"].is_null());
    assert_contains(&only_problem(&snapshot), "in clGetDeviceInfo(CL_DEVICE_MAX_COMPUTE_UNITS)");
}

#[test]
fn memory_sizes_do_not_wrap() {
    let sizes = [(4 << 30, "4 GiB"), (8 << 30, "8 GiB"), (0, "0 B"), (u64::MAX, "16 EiB")];
    let platform = Script::default().platform("Sizes");
    let script = sizes.iter().fold(platform, |script, size| script.device("Card").memory(size.0));
    let (sandbox, _) = script.alone();
    let (snapshot, table) = (devices_json(&sandbox), sandbox.run(&["devices"]).success().stdout);
    for (index, (bytes, shown)) in sizes.into_iter().enumerate() {
        assert_eq!(snapshot["devices"][index]["global_memory_bytes"], bytes);
        assert_eq!(snapshot["devices"][index]["max_allocation_bytes"], bytes);
        assert_contains(table.lines().nth(index + 1).unwrap(), &format!(" {shown} "));
    }
}

#[test]
fn a_missing_or_misshapen_answer_is_unknown() {
    let script = Script::card("Terse")
        .bytes(CL_DEVICE_GLOBAL_MEM_SIZE, [1, 2, 3])
        .bytes(CL_DEVICE_MAX_COMPUTE_UNITS, []);
    let (sandbox, _) = script.alone();
    let device = &devices_json(&sandbox)["devices"][0];
    for key in ["global_memory_bytes", "compute_units", "max_clock_mhz", "pci_address", "uuid"] {
        assert!(device[key].is_null(), "{key} is {}", device[key]);
    }
    let table = sandbox.run(&["devices"]).success().stdout;
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..5], ["0:0", "Terse", "GPU", "–", "–"]);
}

#[test]
fn an_old_driver_is_asked_nothing_newer_than_itself() {
    let newest_asked = |version: &str| {
        let script = Script::card("Old").text(CL_DEVICE_VERSION, version);
        let (sandbox, log) = script.alone();
        devices_json(&sandbox);
        // The core queries are numbered in the order of their versions.
        log.device_queries().into_iter().filter(|&query| query < 0x2000).max().unwrap()
    };
    assert_eq!(newest_asked("OpenCL 1.1 old"), CL_DEVICE_OPENCL_C_VERSION);
    assert_eq!(newest_asked("OpenCL 1.2 old"), CL_DEVICE_PRINTF_BUFFER_SIZE);
    assert_eq!(newest_asked("OpenCL 3.0 new"), CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED);
}

#[test]
fn the_vendor_is_detected_and_its_quirks_are_in_the_drilldown() {
    let script = Script::default()
        .platform("AMD Accelerated Parallel Processing")
        .device("Tahiti")
        .text(CL_DEVICE_VENDOR, "Advanced Micro Devices, Inc.")
        .text(CL_DRIVER_VERSION, "2639.3");
    let (sandbox, _) = script.alone();
    assert_eq!(field_values(&devices_json(&sandbox)["devices"], "vendor"), ["amd"]);
    let text = sandbox.run(&["devices", "tahiti"]).success().stdout;
    assert_contains(text.split_once("\nQuirks\n").unwrap().1, "trailing-empty-kernel");

    for (driver, quirk) in [
        (Driver::Pocl, "compiles-at-first-launch"),
        (Driver::Clover, "fails-on-newer-calls"),
        (Driver::Oclgrind, "simulated"),
    ] {
        let snapshot = devices_json(&Sandbox::with_drivers(&[driver]));
        assert!(
            field_values(&snapshot["devices"][0]["quirks"], "name").contains(&quirk),
            "{driver:?}"
        );
    }
}
