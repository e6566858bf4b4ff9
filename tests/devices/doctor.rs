//! Each broken installation gets its own message and fix.

use crate::script::Script;
use crate::support::{CLTOP, Driver, Run, Sandbox, assert_contains};
use crate::{devices_json, field_values, only_problem};

/// Both commands must say the same.
#[track_caller]
fn assert_diagnosis(sandbox: &Sandbox, message: &str, fix: &str) {
    let doctor = sandbox.run(&["doctor"]).exits_with(1).stdout;
    assert_contains(&doctor, "0 usable devices, 1 problem.");
    let (reported, advice) = doctor.split_once("Fix: ").unwrap();
    assert_contains(reported, message);
    assert_contains(advice, fix);
    let snapshot = sandbox.run(&["devices", "--json"]).exits_with(1).json();
    assert_contains(&only_problem(&snapshot), message);
}

#[test]
fn a_working_installation_has_no_problem() {
    let output = Sandbox::new().run(&["doctor"]).success().stdout;
    assert_contains(&output, "Platform 0 (Portable Computing Language), from ");
    assert_contains(&output, "vendors/pocl.icd");
    assert_contains(&output, "1 usable device, 0 problems.");
}

#[test]
fn no_loader() {
    let mut sandbox = Sandbox::new();
    sandbox.write("lib/libOpenCL.so.1", "");
    sandbox.write("lib/libOpenCL.so", "");
    sandbox.set_env("LD_LIBRARY_PATH", sandbox.path("lib"));
    assert_diagnosis(&sandbox, "No OpenCL loader can be opened", "ocl-icd-libopencl1");
}

#[test]
fn no_icd_file() {
    assert_diagnosis(&Sandbox::with_drivers(&[]), "there is no .icd file in", "pocl-opencl-icd");
}

#[test]
fn an_icd_file_that_leads_to_no_driver() {
    let saved_on_windows = format!("{}\r\n", Driver::Pocl.library());
    for (contents, message, fix) in [
        ("libgone.so.1\n", "libgone.so.1, which is missing", "Reinstall the driver"),
        ("libm.so.6\n", "libm.so.6 is not an OpenCL driver", "Name the driver's own library"),
        ("", "The file names no library", "Write the driver's library in it"),
        (&saved_on_windows, "takes a carriage return", "with a Unix line end"),
    ] {
        let sandbox = Sandbox::with_drivers(&[]);
        sandbox.write("vendors/vendor.icd", contents);
        assert_diagnosis(&sandbox, message, fix);
    }
}

#[test]
fn a_driver_without_a_platform() {
    assert_diagnosis(&Script::default().alone().0, "offers no platform", "its kernel module");
}

#[test]
fn a_platform_without_devices() {
    let mut sandbox = Sandbox::with_drivers(&[Driver::Rusticl]);
    sandbox.remove_env("RUSTICL_ENABLE");
    assert_diagnosis(&sandbox, "Platform 0 (rusticl) has no devices", "RUSTICL_ENABLE");
}

#[test]
fn no_permission_on_the_device_node() {
    let (sandbox, _) = Script::default().platform("Locked out").alone();
    let dev = "mkdir dev dev/dri; touch dev/null; mount --bind /dev/null dev/null
        install -m 660 -o 1 -g 44 /dev/null dev/dri/renderD128; mount --rbind dev /dev";
    let mut doctor = sandbox.isolated(dev, "setpriv");
    let output = doctor.args(["--bounding-set=-all", CLTOP, "doctor"]).run().exits_with(1).stdout;
    assert_contains(&output, "no permission to open the device node /dev/dri/renderD128");
    assert_contains(&output, "`sudo usermod -aG video $USER`");
}

#[test]
fn a_broken_registration_does_not_hide_the_other_drivers() {
    let sandbox = Sandbox::new();
    sandbox.add_icd("gone.icd", "libgone.so.1");
    let snapshot = devices_json(&sandbox);
    assert_eq!(field_values(&snapshot["devices"], "type"), ["cpu"]);
    assert_contains(&only_problem(&snapshot), "vendors/gone.icd: ");
    assert_contains(&sandbox.run(&["doctor"]).success().stdout, "1 usable device, 1 problem.");
}
