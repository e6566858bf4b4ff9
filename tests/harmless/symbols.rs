//! The tracer takes no symbol from a library that is not the loader.

use crate::support::{Sandbox, assert_contains, compile};
use crate::trace::{Trace, trace_unchanged};

const SOURCE: &str = "harmless/programs/own_functions.c";

/// Traces a program that is linked with such a library, under each kind of loader.
fn trace_user(kind: &str, file: &str) -> [Trace; 2] {
    let library = compile::library(SOURCE, file, &[kind, &format!("-Wl,-soname,{file}"), "-ldl"]);
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", library.parent().unwrap().display());
    let user = compile::program(SOURCE, &["-DUSER", library.to_str().unwrap(), &rpath]);
    let mut without_layers = Sandbox::new();
    without_layers.use_nvidias_loader();
    [Sandbox::new(), without_layers].map(|it| trace_unchanged(&it, &[user.to_str().unwrap()]))
}

#[test]
fn a_librarys_own_pointers_and_functions_stay_and_the_loader_behind_them_is_traced() {
    for (kind, output) in [
        ("-DPOINTERS", "status 0, 1 platforms\n"),
        ("-DWRAPPER", "through the wrapper\nstatus 0, 1 platforms\n"),
    ] {
        for traced in trace_user(kind, "libown.so") {
            assert_eq!(traced.stdout, output);
            assert_eq!((traced.launches(), traced.problems()), (vec![0], "[]".into()));
        }
    }
}

#[test]
fn a_vendors_library_keeps_the_program_under_any_name_and_cltop_says_that_it_stayed_out() {
    for file in ["libmali.so.1", "libOpenCL.so.1"] {
        for traced in trace_user("-DVENDOR", file) {
            assert_eq!(traced.stdout, "imported\nstatus 0, 77 platforms\n");
            assert_contains(&traced.problems(), &format!("/{file}, which is no ICD loader"));
        }
    }
}

#[test]
fn no_opencl_symbol_or_library_path_is_added_to_a_program() {
    let script = "import ctypes, os
print([hasattr(ctypes.CDLL(None), name) for name in ('clFinish', 'clInitLayer', 'clGetLayerInfo')])
print(os.environ.get('LD_LIBRARY_PATH'))";
    let traced = trace_unchanged(&Sandbox::new(), &["/usr/bin/python3", "-c", script]);
    assert_eq!(traced.stdout, "[False, False, False]\nNone\n");
}
