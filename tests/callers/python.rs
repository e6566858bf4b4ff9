//! Python frames. `CLTOP_TEST_PYTHONS` lists further interpreters to check, with colons between.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{self, Finished, Sandbox, assert_contains};
use crate::{line, list, source, trace, waits_at};

fn interpreters() -> Vec<PathBuf> {
    let more = std::env::var_os("CLTOP_TEST_PYTHONS");
    more.iter().flat_map(std::env::split_paths).chain([python()]).collect()
}

fn python() -> PathBuf {
    support::venv().join("bin/python")
}

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PYTHONDONTWRITEBYTECODE", "1");
    sandbox
}

fn frames_of<'a>(snapshot: &'a Value, buffer: &Value) -> &'a [Value] {
    let stack = list(&snapshot["stacks"]).iter().find(|stack| stack["id"] == buffer["stack"]);
    list(&stack.unwrap()["frames"])
}

#[test]
fn every_stack_is_the_one_that_python_itself_gives() {
    for python in interpreters() {
        let (finished, snapshot) = trace(&sandbox(), &[], &python, &[&source("frames.py")]);
        let (stacks, buffers) = (finished.json(), list(&snapshot["buffers"]));
        assert_eq!(buffers.len(), list(&stacks).len());
        for buffer in buffers {
            let expected = list(&stacks[buffer["size_bytes"].as_u64().unwrap() as usize - 1]);
            let frames = frames_of(&snapshot, buffer);
            let brief = |frame: &Value| json!([frame["function"], frame["file"], frame["line"]]);
            let found: Vec<_> =
                frames.iter().filter(|it| it["module"].is_null()).map(brief).collect();
            let kept = expected.len().min(found.len().max(50));
            assert_eq!(found, expected[..kept], "{python:?}");
            assert_eq!(brief(&buffer["site"]), expected[0], "{python:?}");

            // The C library's `qsort` lies between the two Python functions.
            if let Some(inner) = frames.iter().position(|frame| frame["function"] == "compare") {
                let between = frames[inner + 1..].iter().map_while(|it| it["module"].as_str());
                assert!(between.filter(|it| it.contains("/libc.so")).count() > 0, "{frames:#?}");
                assert!(!frames[..inner].iter().any(|it| it["function"] == "qsort"));
            }
        }
    }
}

#[test]
fn python_shuts_down_while_threads_are_in_calls() {
    for python in interpreters() {
        let (_, snapshot) = trace(&sandbox(), &[], &python, &[&source("shutdown.py")]);
        let is_churn = |stack: &Value| stack["site"]["function"] == "churn";
        assert!(list(&snapshot["stacks"]).iter().any(is_churn), "{python:?}");
    }
}

#[test]
fn a_seccomp_filter_neither_kills_the_program_nor_hides_its_frames() {
    let (_, snapshot) = trace(&sandbox(), &[], &python(), &[&source("sandboxed.py")]);
    let sites = list(&snapshot["buffers"]).iter().map(|buffer| &buffer["site"]["function"]);
    assert_eq!(Vec::from_iter(sites), ["work"; 2]);
}

fn pipeline(sandbox: &Sandbox) -> (Finished, Value) {
    trace(sandbox, &[], &python(), &[&source("pipeline.py")])
}

fn allocating_stack(snapshot: &Value) -> &Value {
    list(&snapshot["stacks"]).iter().find(|it| it["account"]["created"]["count"] == 12).unwrap()
}

#[test]
fn pyopencls_allocations_launches_and_waits_are_at_the_scripts_lines() {
    let (sandbox, at) = (sandbox(), |comment| line("pipeline.py", comment));
    let (_, snapshot) = pipeline(&sandbox);
    let stack = allocating_stack(&snapshot);
    let own = list(&stack["frames"]).iter().filter(|frame| frame["is_skipped"] != true);
    assert_eq!(Vec::from_iter(own.map(|it| &it["line"])), [at("# allocates"), at("# keeps")]);
    assert_eq!(stack["site"]["file"], source("pipeline.py"));

    let callers = list(&snapshot["kernels"][0]["callers"]);
    let callers = callers.iter().map(|it| json!([it["site"]["line"], it["launches"]]));
    assert_eq!(Vec::from_iter(callers), [json!([at("# launches"), 12])]);
    for (comment, call) in [("# reads", "clEnqueueReadBuffer"), ("# finishes", "clFinish")] {
        assert!(waits_at(&snapshot, at(comment)).iter().any(|it| it["call"] == call), "{call}");
    }

    let mut terminal = sandbox.terminal(&["view", "run.json"], 100, 40);
    terminal.wait_for("Callers");
    terminal.send("4");
    terminal.wait_for("Call sites");
    terminal.send("\r");
    assert!(!terminal.wait_for("frames in libraries").contains("to_device"));
    terminal.send("w");
    terminal.wait_for("to_device (array.py:");
}

#[test]
fn a_package_counts_as_installed_wherever_pip_put_it() {
    let mut sandbox = sandbox();
    std::fs::create_dir_all(sandbox.path("deps/imaging-1.0.dist-info")).unwrap();
    std::fs::create_dir_all(sandbox.path("deps/imaging")).unwrap();
    let library = "import pyopencl as cl\n\
                   def load():\n    return cl.Buffer(cl.create_some_context(False), 0, 64)\n";
    sandbox.write("deps/imaging/__init__.py", library);
    sandbox.write("deps/job.py", "import imaging\nkept = imaging.load()\n");
    let (deps, job) = (sandbox.path("deps"), sandbox.path("deps/job.py"));
    sandbox.set_env("PYTHONPATH", deps.to_str().unwrap());
    let allocation = || {
        let (_, snapshot) = trace(&sandbox, &[], &python(), &[job.to_str().unwrap()]);
        let stacks = list(&snapshot["stacks"]);
        let stack = stacks.iter().find(|it| it["account"]["created"]["count"] == 1).unwrap();
        json!([stack["site"]["function"], stack["library_site"]["package"]])
    };
    assert_eq!(allocation(), json!(["load", null]));
    sandbox.write("deps/imaging-1.0.dist-info/RECORD", "imaging/__init__.py,sha256=x,99\r\n");
    assert_eq!(allocation(), json!(["<module>", "imaging"]));
}

#[test]
fn settings_move_the_site_and_a_mistake_in_them_stops_no_run() {
    let sandbox = sandbox();
    std::fs::create_dir_all(sandbox.path("config/cltop")).unwrap();
    let site_with = |config: &str| {
        sandbox.write("config/cltop/config.toml", config);
        let (finished, snapshot) = pipeline(&sandbox);
        (allocating_stack(&snapshot)["site"]["function"].clone(), finished.stderr)
    };
    assert_eq!(site_with("skip_frames = ['Brighten']").0, "<module>");
    assert_eq!(site_with("own_frames = ['to_device']").0, "to_device");
    let (site, messages) = site_with("skip_frame = []");
    assert_eq!(site, "brighten");
    assert_contains(&messages, "did you mean \"skip_frames\"?");
}
