//! The id that is shown is the id that selects.

use std::fs;

use opencl_sys::{CL_DEVICE_AVAILABLE, CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU};
use serde_json::json;

use crate::script::{Log, Script};
use crate::support::{Sandbox, assert_contains};
use crate::{devices_json, field_values};

const IDS: [&str; 4] = ["1:0", "1:1", "1:2", "3:0"];
const NAMES: [&str; 4] = ["Offline card", "Processor", "Big card", "Small card"];

/// Two empty platforms and an unavailable device lie among the usable ones.
pub fn sandbox_with_id_gaps() -> (Sandbox, Log) {
    let (mut sandbox, log) = Script::default()
        .platform("Empty")
        .platform("Mixed")
        .device(NAMES[0])
        .bytes(CL_DEVICE_AVAILABLE, 0_u32.to_ne_bytes())
        .device(NAMES[1])
        .number(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU)
        .device(NAMES[2])
        .platform("Empty too")
        .platform("Last")
        .device(NAMES[3])
        .alone();
    // ocl-icd would move the empty platforms to the end.
    sandbox.set_env("OCL_ICD_PLATFORM_SORT", "none");
    (sandbox, log)
}

#[test]
fn empty_platforms_and_filters_shift_no_id() {
    let (sandbox, _) = sandbox_with_id_gaps();
    let snapshot = devices_json(&sandbox);
    assert_eq!(field_values(&snapshot["devices"], "id"), IDS);
    assert_eq!(field_values(&snapshot["devices"], "name"), NAMES);
    let filters = [("cpu", 1), ("big", 2), ("SMALL CARD", 3)];
    for (selector, index) in IDS.into_iter().zip(0..).chain(filters) {
        let devices = &sandbox.run(&["devices", selector, "--json"]).success().json()["devices"];
        assert_eq!(field_values(devices, "id"), [IDS[index]]);
        assert_eq!(field_values(devices, "name"), [NAMES[index]]);
    }
    assert_contains(&sandbox.run(&["devices"]).stdout, "Platform 0 (Empty) has no devices.");
}

#[test]
fn a_choice_that_is_not_one_device_is_refused_with_the_candidates() {
    let (sandbox, _) = sandbox_with_id_gaps();
    let ambiguous = sandbox.run(&["devices", "gpu"]).exits_with(2);
    assert_contains(&ambiguous.stderr, "  1:0  Offline card\n  1:2  Big card\n  3:0  Small card");
    let missing = sandbox.run(&["devices", "0:0", "--json"]).exits_with(2);
    assert_contains(&missing.stderr, "no device matches \"0:0\"");
    assert_eq!(missing.stdout, "");
}

#[test]
fn a_driver_registered_twice_is_marked_and_two_identical_cards_stay_two() {
    let twins = Script::card("Twin").on_bus(1).device("Twin").on_bus(2);
    let (sandbox, _) = twins.alone();
    twins.install(&sandbox, "again");
    let snapshot = devices_json(&sandbox);
    let devices = snapshot["devices"].as_array().unwrap();
    let originals: Vec<_> = devices.iter().map(|device| &device["duplicate_of"]).collect();
    assert_eq!(json!(originals), json!([null, null, "0:0", "0:1"]));
    assert_contains(&sandbox.run(&["devices"]).stdout, "Twin (duplicate of 0:1)");
    let doctor = sandbox.run(&["doctor"]).exits_with(1).stdout;
    assert_contains(&doctor, "registered twice: platform 1 repeats 0");
    // This driver runs no kernel, and each card is tried once.
    assert_contains(&doctor, "0 usable devices, 2 problems.");
}

#[test]
fn pocl_registered_twice_is_one_cpu_under_either_loader() {
    let mut sandbox = Sandbox::new();
    fs::copy(sandbox.path("vendors/pocl.icd"), sandbox.path("vendors/again.icd")).unwrap();
    for _ in 0..2 {
        let snapshot = sandbox.run(&["devices", "cpu", "--json"]).success().json();
        assert_eq!(field_values(&snapshot["devices"], "id"), ["0:0"]);
        assert_contains(&sandbox.run(&["doctor"]).success().stdout, "1 usable device,");
        sandbox.use_nvidias_loader();
    }
}
