//! Failures from public reports. `programs/reports.c` has the address of each.

use crate::Traced;
use crate::support::{Driver, Sandbox, assert_contains, compile};

fn trace(sandbox: &Sandbox, flags: &[&str], name: &str) -> Traced {
    let program = compile::program("failures/programs/reports.c", &["-lOpenCL"]);
    Traced::with_flags(sandbox, flags, program, name)
}

/// The first finding must be the one that has the cause.
#[track_caller]
fn leads_to(driver: Driver, name: &str, cause: &str) {
    let traced = trace(&Sandbox::with_drivers(&[driver]), &[], name);
    assert_contains(&traced.finished.stderr, cause);
    assert_contains(traced.snapshot["findings"][0]["message"].as_str().unwrap(), cause);
}

#[test]
fn a_copy_past_a_strided_vector() {
    let cause = "it ends 24 bytes past the end of buffer #1, which has 2,776 bytes";
    leads_to(Driver::Pocl, "strided_copy", cause);
}

#[test]
fn a_misaligned_crop() {
    let cause = "offset 321,984, size 4,096 bytes: a sub-buffer's offset must be a multiple of 128";
    leads_to(Driver::Pocl, "crop", cause);
}

#[test]
fn a_buffer_of_another_context() {
    leads_to(Driver::Pocl, "two_contexts", "the queue and buffer #1 belong to different contexts");
}

#[test]
fn an_optional_image_format_whatever_the_status() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let cause = "does not support the format with these flags; of CL_FLOAT it has CL_";
        leads_to(driver, "luminance", cause);
    }
}

#[test]
fn a_space_in_an_include_path() {
    let cause = "`tools/kernels` is no option: a space cuts it off from `/opt/my`";
    leads_to(Driver::Pocl, "space_in_path", cause);
}

#[test]
fn times_of_an_unfinished_command() {
    leads_to(Driver::Pocl, "early_profile", "has profiling, so its command had not completed");
}

#[test]
fn an_event_between_two_launches_leaks() {
    leads_to(Driver::Pocl, "chained_event", "100 came from launches of `multiply`");
}

#[test]
fn zero_times_an_uninitialised_nan() {
    let traced = trace(&Sandbox::new(), &["--check", "--fail-on=not-finite"], "zero_beta");
    let stderr = traced.finished.success().stderr;
    let cause =
        "`axpby` found and left 3 NaNs in argument 2 (`global float* y`), the first at element 40";
    assert_contains(&stderr, cause);
    assert_contains(&stderr, "uninitialised");
}

#[test]
fn a_callback_in_a_queue_that_is_never_flushed() {
    leads_to(Driver::Rusticl, "unflushed", "no clFlush of that queue followed");
}

#[test]
fn a_queue_that_a_wrapper_released() {
    let traced = trace(&Sandbox::new(), &[], "borrowed_queue");
    traced.says("use-after-release", &["released queue. Its last release was at borrowed_queue ("]);
}
