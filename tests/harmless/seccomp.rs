//! A seccomp filter that lets the program live lets it live traced.

use crate::support::{Sandbox, assert_contains, compile};
use crate::trace::{trace, trace_unchanged};

fn confined() -> String {
    compile::program("harmless/programs/confined.c", &["-lOpenCL"]).to_str().unwrap().to_owned()
}

#[test]
fn new_threads_and_call_sites_need_only_memory_and_futexes() {
    let traced = trace_unchanged(&Sandbox::new(), &[&confined(), "late"]);
    assert_eq!(traced.launches(), [4001]);
    assert_eq!(traced.process()["buffers_created"], 802);
    assert_contains(&traced.stderr, "confined.c:");
}

#[test]
fn processes_that_may_use_no_socket_and_no_memory_file_are_traced() {
    let script = "\"$0\" early 3 && \"$0\" early 5";
    let traced = trace(&Sandbox::new(), &["sh", "-c", script, &confined()]);
    let created = traced.list("processes").iter().map(|process| &process["buffers_created"]);
    assert_eq!(Vec::from_iter(created), [3, 5]);
}
