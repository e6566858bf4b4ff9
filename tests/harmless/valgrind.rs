//! A program that is clean under valgrind stays clean, and its own errors are still reported.

use crate::support::{Run, Sandbox, assert_contains, compile};
use crate::trace::{Trace, command};

#[test]
fn valgrind_reports_the_programs_error_and_nothing_of_the_tracers() {
    let program = compile::program("harmless/programs/padded.c", &["-lOpenCL"]);
    let (sandbox, program) = (Sandbox::new(), program.to_str().unwrap());
    // The driver's threads outlive `main`, traced or not.
    sandbox.write("driver.supp", "{\n threads\n Memcheck:Leak\n ...\n fun:_dl_allocate_tls\n}\n");
    // The compiler would take minutes under valgrind, so this fills its cache.
    sandbox.command(program).run().success();
    let valgrind = ["valgrind", "--leak-check=full", "--suppressions=driver.supp", program];
    let traced = Trace::of(&sandbox, command(&sandbox, &valgrind).run().success());
    assert_contains(&traced.stderr, "ERROR SUMMARY: 1 errors from 1 contexts");
    assert_contains(&traced.stderr, "main (padded.c:");
    assert!(!traced.stderr.contains("switching stacks"));
    assert_eq!(traced.launches(), [3]);
}
