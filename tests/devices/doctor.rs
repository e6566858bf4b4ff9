//! Each broken installation gets its own message and fix.

use std::fs;

use crate::script::Script;
use crate::support::{self, CLTOP, Driver, Run, Sandbox, assert_contains};
use crate::{devices_json, faulty_pocl, field_values, only_problem};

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
    assert_contains(&output, "trial: 0:0 builds and runs a trivial kernel");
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

#[test]
fn a_device_that_is_listed_and_cannot_compile() {
    // PoCL finds its bitcode beside its library, and this copy has none.
    let sandbox = Sandbox::with_drivers(&[]);
    let copy = "from=/usr/lib/$(cc -print-multiarch); to=.${from#/usr}; mkdir -p $to share/pocl
        cp -rL $from/libpocl.so.2 $from/pocl $to; cp -r /usr/share/pocl/include share/pocl
        realpath $to/libpocl.so.2 > vendors/pocl.icd";
    sandbox.command("sh").args(["-ec", copy]).run().success();
    let output = sandbox.run(&["doctor"]).exits_with(1).stdout;
    for part in ["Device 0:0 (", "cannot build a trivial kernel", "share/pocl/kernel-", ".bc"] {
        assert_contains(&output, part);
    }
    assert_contains(&output, "Fix: Reinstall the driver");
    assert_contains(&output, "0 usable devices, 1 problem.");
}

#[test]
fn a_device_that_crashes_or_gives_a_wrong_result() {
    for (fault, message) in [
        (("CRASH", "clEnqueueNDRangeKernel"), "crashed (SIGSEGV) in clEnqueueNDRangeKernel"),
        (("SKIP_KERNEL", "store"), "cannot run a trivial kernel: it stored 0 in place of"),
    ] {
        let output = faulty_pocl::sandbox(&[fault]).run(&["doctor"]).exits_with(1).stdout;
        assert_contains(&output, message);
    }
}

/// Activates the sandbox as a conda prefix. As conda does, it rewrites the directory in a loader.
fn conda_sandbox() -> Sandbox {
    const BUILT_IN: &[u8] = b"/etc/OpenCL/vendors\0";
    let mut sandbox = Sandbox::new();
    let file = sandbox.command("cc").arg("-print-file-name=libOpenCL.so.1").run().success().stdout;
    let mut loader = fs::read(file.trim()).unwrap();
    let at = loader.windows(BUILT_IN.len()).position(|bytes| bytes == BUILT_IN).unwrap();
    loader[at..][..BUILT_IN.len()].copy_from_slice(b"etc/OpenCL/vendors\0\0");
    sandbox.write("lib/libOpenCL.so.1", loader);
    sandbox.write("conda-meta/history", "");
    sandbox.remove_env("OCL_ICD_VENDORS");
    sandbox.set_env("CONDA_PREFIX", sandbox.root().to_owned());
    sandbox
}

#[test]
fn a_conda_loader_that_sees_no_driver() {
    let mut sandbox = conda_sandbox();
    let (prefix, output) = (sandbox.root().display(), sandbox.run(&["doctor"]).success().stdout);
    assert_contains(&output, &format!("problem: {prefix}/lib/libOpenCL.so.1"));
    assert_contains(&output, &format!("no driver in {prefix}/etc/OpenCL/vendors, so its programs"));
    assert_contains(&output, "Portable Computing Language, from /etc/OpenCL/vendors/");
    assert_contains(
        &output,
        "OCL_ICD_VENDORS=/etc/OpenCL/vendors/, or install conda's ocl-icd-sys",
    );

    sandbox.set_env("OCL_ICD_VENDORS", sandbox.path("vendors/"));
    assert_contains(&sandbox.run(&["doctor"]).success().stdout, "0 problems.");
}

#[test]
fn a_conda_loader_that_sees_another_driver() {
    let sandbox = conda_sandbox();
    sandbox.write("etc/OpenCL/vendors/oclgrind.icd", Driver::Oclgrind.library());
    let output = sandbox.run(&["doctor"]).success().stdout;
    assert_contains(&output, "conda environment's loader finds other drivers in");
    assert_contains(&output, "that libOpenCL.so.1 does not: Oclgrind (");
}

#[test]
fn a_virtual_environments_loaders_matter_only_if_they_differ() {
    let mut sandbox = Sandbox::new();
    let link = "mkdir -p env/lib; ln -s \"$0\"/lib/python* env/lib";
    sandbox.command("sh").args(["-ec", link]).arg(support::venv()).run().success();
    sandbox.set_env("VIRTUAL_ENV", sandbox.path("env"));
    let output = sandbox.run(&["doctor"]).success().stdout;
    assert!(!output.contains("environment"), "{output}");

    // NVIDIA's loader in it needs the trailing slash.
    sandbox.set_env("OCL_ICD_VENDORS", sandbox.path("vendors"));
    let output = sandbox.run(&["doctor"]).success().stdout;
    assert_contains(&output, "virtual environment's loader finds no driver");
    assert_contains(
        &output,
        &format!("Set OCL_ICD_VENDORS={}.", sandbox.path("vendors/").display()),
    );
}
