//! Every kind of argument and program.

use std::fs;

use crate::support::{Driver, Sandbox, assert_contains};
use crate::{captures, launches, replay, trace};

const HEADER: &str = "#include \"inner/one.h\"
kernel void add(global uint *to, global const uint *from) { to[get_global_id(0)] += ONE; }";

/// The scenario's kernel has its name. Gives what cltop printed.
fn capture_and_replay(sandbox: &Sandbox, scenario: &str) -> String {
    let run = trace(sandbox, &["--capture", scenario], &[scenario]).success();
    replay(sandbox, &format!("{scenario}.clcap"));
    run.stderr
}

#[test]
fn scalars_structs_local_memory_null_and_offsets_are_kept() {
    for driver in [Driver::Pocl, Driver::Oclgrind] {
        capture_and_replay(&Sandbox::with_drivers(&[driver]), "values");
    }
}

#[test]
fn overlapping_sub_buffers_still_overlap_and_the_rest_of_their_pool_is_left_out() {
    // 4 KiB of output, 12 KiB that two parts cover, and 4 KiB apart.
    assert_contains(&capture_and_replay(&Sandbox::new(), "aliases"), "(20 KiB;");
}

#[test]
fn images_of_each_shape_and_a_sampler_are_kept() {
    capture_and_replay(&Sandbox::new(), "images");
}

#[test]
fn svm_is_kept_with_what_it_points_to() {
    assert_contains(&capture_and_replay(&Sandbox::new(), "svm"), "(12.");
}

#[test]
fn a_linked_program_is_kept_as_its_binary() {
    let sandbox = Sandbox::new();
    let run = trace(&sandbox, &["--capture", "add"], &["linked"]).success();
    assert_contains(&run.stderr, "the device's binary and no source");
    assert_contains(&run.stderr, "To get the source, clear any such cache");
    replay(&sandbox, "add.clcap");
}

fn with_headers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("headers/add.h", HEADER);
    sandbox.write("headers/inner/one.h", "#define ONE 1\r\n");
    sandbox
}

#[test]
fn included_files_travel_with_the_source() {
    let sandbox = with_headers();
    trace(&sandbox, &["--capture", "add"], &["includes"]).success();
    fs::remove_dir_all(sandbox.path("headers")).unwrap();
    replay(&sandbox, "add.clcap");
    sandbox.run(&["replay", "add.clcap", "--write-source", "out/add.cl"]).success();
    assert_eq!(sandbox.read("out/add.h"), HEADER);
}

#[test]
fn the_binary_stands_in_for_a_source_whose_header_is_gone() {
    let sandbox = with_headers();
    let run = sandbox.run(&["run", "--capture", "add", "--", &launches(), "includes", "1"]);
    assert_contains(&run.success().stderr, "cannot find the file for #include \"add.h\"");
    replay(&sandbox, "add.clcap");
}

#[test]
fn what_cannot_be_captured_is_named_and_leaves_no_file() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_MEMORY_LIMIT", "8");
    for (kernel, scenario, why) in [
        ("add", "outside", "cannot capture add: argument 1 (from) points outside the SVM"),
        ("huge", "huge", "takes 5 GiB, and the limit is 4 GiB"),
    ] {
        let run = trace(&sandbox, &["--capture", kernel], &[scenario]).exits_with(1);
        assert_contains(&run.stderr, why);
        assert_eq!(captures(&sandbox, "."), [""; 0]);
    }
}
