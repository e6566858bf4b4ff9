//! Stacks, their symbols, and their allocation statistics.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, compile};
use crate::{compile_with, line_of, trace};

const SITES: &str = "tests/findings/programs/sites.c";
const OPTIMISED: [&str; 3] = ["-g", "-O2", "-fomit-frame-pointer"];

fn buffers(snapshot: &Value, bytes: u64) -> Vec<&Value> {
    snapshot["buffers"].as_array().unwrap().iter().filter(|it| it["size_bytes"] == bytes).collect()
}

fn site(snapshot: &Value, bytes: u64) -> &Value {
    &buffers(snapshot, bytes)[0]["site"]
}

fn stacks(snapshot: &Value) -> impl Iterator<Item = &Value> {
    snapshot["stacks"].as_array().unwrap().iter()
}

fn stack_of<'a>(snapshot: &'a Value, buffer: &Value) -> &'a Value {
    stacks(snapshot).find(|stack| stack["id"] == buffer["stack"]).unwrap()
}

fn place(frame: &Value) -> (&str, usize) {
    (frame["function"].as_str().unwrap(), frame["line"].as_u64().unwrap() as usize)
}

fn plugin(name: &str) -> PathBuf {
    compile::library(
        "findings/programs/plugin.c",
        "plugin.so",
        &[&format!("-DNAME={name}"), "-lOpenCL"],
    )
}

#[test]
fn callers_of_one_site_are_told_apart_without_frame_pointers_and_after_a_kill() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SITES_DIES", "1");
    let (finished, snapshot) =
        trace(&sandbox, &compile_with(&sandbox, "cc", SITES, &OPTIMISED), &[]);
    finished.exits_with(137);
    for (bytes, count, caller) in
        [(100, 3, "// first"), (200, 3, "// second"), (300, 6, "// third")]
    {
        assert_eq!(buffers(&snapshot, bytes).len(), count);
        for buffer in buffers(&snapshot, bytes) {
            assert_eq!(place(&buffer["site"]), ("helper", line_of(SITES, "// helper")));
            assert!(buffer["site"]["file"].as_str().unwrap().ends_with(SITES));
            let frames = stack_of(&snapshot, buffer)["frames"].as_array().unwrap();
            assert_eq!(frames[0], buffer["site"]);
            let main = frames.iter().find(|frame| frame["function"] == "main").unwrap();
            assert_eq!(main["line"], line_of(SITES, caller));
        }
    }
}

#[test]
fn accounts_tell_what_was_live_at_the_peak_and_what_each_buffer_was_used_for() {
    let sandbox = Sandbox::new();
    let (_, snapshot) = trace(&sandbox, &compile_with(&sandbox, "cc", SITES, &["-g"]), &[]);
    let at_peak = |stack: &Value| stack["account"]["at_peak"]["bytes"].as_u64().unwrap();
    assert_eq!(stacks(&snapshot).map(at_peak).sum::<u64>(), snapshot["processes"][0]["peak_bytes"]);
    let [before, after] = [100, 200].map(|bytes| stack_of(&snapshot, buffers(&snapshot, bytes)[0]));
    assert_eq!((at_peak(before), at_peak(after)), (300, 0));
    assert_eq!(after["account"]["live"], json!({"count": 3, "bytes": 600}));

    let spike =
        stacks(&snapshot).find(|it| it["site"]["line"] == line_of(SITES, "// spike")).unwrap();
    assert_eq!((at_peak(spike), &spike["kernels"]), (1 << 20, &json!(["spin"])));
    assert_eq!(spike["account"]["live"]["count"], 0);
    let bound = buffers(&snapshot, 400)[0];
    assert_eq!((&bound["kernels"], &bound["transfers_out"]), (&json!(["spin"]), &json!(2)));
    assert_eq!(buffers(&snapshot, 100)[0]["kernels"], json!([]));
}

#[test]
fn libraries_that_come_and_go_at_one_address_keep_their_own_names() {
    let sandbox = Sandbox::new();
    std::fs::copy(plugin("beta"), sandbox.path("near by.so")).unwrap();
    let alpha = plugin("alpha");
    let libraries = [alpha.to_str().unwrap(), "./near by.so", alpha.to_str().unwrap()];
    let (_, snapshot) = trace(&sandbox, &compile_with(&sandbox, "cc", SITES, &["-g"]), &libraries);
    let line = line_of("tests/findings/programs/plugin.c", "// plugin");
    let places = [1001, 1002, 1003].map(|bytes| place(site(&snapshot, bytes)));
    assert_eq!(places, [("alpha", line), ("beta", line), ("alpha", line)]);
}

#[test]
fn a_stripped_program_gives_offsets_until_its_debug_file_is_linked() {
    let sandbox = Sandbox::new();
    let program = compile_with(&sandbox, "cc", SITES, &OPTIMISED);
    let objcopy = |arguments: &[&str]| sandbox.command("objcopy").args(arguments).run().success();
    objcopy(&["--only-keep-debug", "sites", "sites.debug"]);
    objcopy(&["--strip-all", "sites"]);
    let (finished, snapshot) = trace(&sandbox, &program, &[]);
    let bare = site(&snapshot, 100);
    assert_eq!((&bare["function"], &bare["line"]), (&Value::Null, &Value::Null));
    let offset = format!("{:#x}", bare["offset"].as_u64().unwrap());
    assert!(finished.stderr.contains(&format!("from sites+{offset}")));
    let found = sandbox.command("addr2line").args(["-fe", "sites.debug", &offset]).run().success();
    assert_eq!(found.stdout.lines().next(), Some("helper"));

    objcopy(&["--add-gnu-debuglink=sites.debug", "sites"]);
    let (_, snapshot) = trace(&sandbox, &program, &[]);
    assert_eq!(place(site(&snapshot, 100)), ("helper", line_of(SITES, "// helper")));
}

#[test]
fn a_library_that_is_replaced_never_lends_its_names() {
    let sandbox = Sandbox::new();
    let program = compile_with(&sandbox, "cc", SITES, &["-g"]);
    std::fs::copy(plugin("alpha"), sandbox.path("old.so")).unwrap();
    std::fs::copy(plugin("beta"), sandbox.path("new.so")).unwrap();
    // cltop is stopped meanwhile, so that it reads the file only after the change.
    let script = "kill -STOP $PPID; \"$0\" ./old.so; mv new.so old.so; kill -CONT $PPID";
    let (_, snapshot) = trace(&sandbox, "sh".as_ref(), &["-c", script, program.to_str().unwrap()]);
    assert_eq!(site(&snapshot, 1001)["function"], Value::Null);
    assert!(site(&snapshot, 1001)["module"].as_str().unwrap().ends_with("/old.so"));
}

#[test]
fn the_site_is_outside_the_cpp_bindings_and_demangled() {
    let (sandbox, source) = (Sandbox::new(), "tests/findings/programs/bindings.cpp");
    for level in ["-O0", "-O2"] {
        let (_, snapshot) =
            trace(&sandbox, &compile_with(&sandbox, "c++", source, &["-g", level]), &[]);
        let function = "sim::Grid::load";
        assert_eq!(place(site(&snapshot, 100)), (function, line_of(source, "// direct")));
        assert_eq!(place(site(&snapshot, 101)), (function, line_of(source, "// contained")));
    }
}
