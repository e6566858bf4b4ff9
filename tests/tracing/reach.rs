//! The tracer gets in however a program reaches OpenCL, and the program keeps its own loader.

use std::fs;

use crate::support::{CLTOP, Driver, Run, Sandbox, assert_contains, compile, repository, venv};
use crate::trace::{SNAPSHOT, Trace, built, command, library, program, trace, trace_unchanged};

fn without_layers() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.use_nvidias_loader();
    sandbox
}

/// The file of the loader that a linked program gets.
fn loader(sandbox: &Sandbox) -> String {
    let output = sandbox.command(program("commands")).arg("loaders").run().success().stdout;
    output.lines().find_map(|line| line.strip_prefix("loader ")).unwrap().to_owned()
}

#[test]
fn a_linked_program_is_traced_through_its_own_loader() {
    for (sandbox, is_nvidias) in [(Sandbox::new(), false), (without_layers(), true)] {
        let traced = trace_unchanged(&sandbox, &[&program("commands"), "loaders"]);
        assert_eq!(traced.stdout.contains("nvidia"), is_nvidias);
        let [loader, driver] =
            ["loaders", "drivers"].map(|key| traced.process()[key][0].as_str().unwrap());
        assert_contains(&traced.stdout, fs::canonicalize(loader).unwrap().to_str().unwrap());
        assert_contains(driver, "/libpocl.so");
        let report = sandbox.run(&["export", SNAPSHOT, "--format=text"]).success().stdout;
        assert_contains(&report, &format!("Loader      {loader}\n  Driver      {driver}\n"));
        assert!(!traced.stderr.contains(driver), "{}", traced.stderr);
        assert_eq!(traced.launches(), [10]);
        assert_eq!(traced.kernel("count")["timed"], 10);
        assert_eq!(traced.problems(), "[]");
    }
}

#[test]
fn a_loader_from_rpath_runpath_or_a_script_is_kept() {
    let nvidias = loader(&without_layers());
    let directory = nvidias.rsplit_once('/').unwrap().0;
    let with = |tags| built("commands", &["-lOpenCL", &format!("-Wl,{tags},-rpath,{directory}")]);
    let script = format!("LD_LIBRARY_PATH={directory} exec {} \"$0\"", program("commands"));
    let (rpath, runpath) = (with("--disable-new-dtags"), with("--enable-new-dtags"));
    for command in [&[rpath.as_str()][..], &[&runpath], &["sh", "-c", &script]] {
        let traced = trace_unchanged(&Sandbox::new(), &[command, &["loaders"]].concat());
        assert_contains(&traced.stdout, &nvidias);
        assert_eq!(traced.launches(), [10]);
    }
}

#[test]
fn a_loader_without_layers_is_entered_however_the_program_is_bound_to_it() {
    for flags in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie", "-pg"] {
        let program = built("commands", &["-lOpenCL", flags]);
        let traced = trace_unchanged(&without_layers(), &[&program, "loaders"]);
        assert_eq!(traced.launches(), [10], "{flags}");
    }
}

#[test]
fn plugins_are_traced_through_the_loader_that_their_own_search_path_gives() {
    let nvidias = loader(&without_layers());
    let runpath = format!("-Wl,--enable-new-dtags,-rpath,{}", nvidias.rsplit_once('/').unwrap().0);
    // The second finds the loader loaded already.
    let plugins = ["first.so", "second.so"]
        .map(|file| compile::library("tracing/programs/commands.c", file, &["-lOpenCL", &runpath]));
    let [first, second] = plugins.each_ref().map(|plugin| plugin.to_str().unwrap());
    let host = built("plugin_host", &["-ldl"]);
    let traced = trace_unchanged(&Sandbox::new(), &[&host, first, second]);
    assert_contains(&traced.stdout, &nvidias);
    assert_eq!(traced.launches(), [20]);
}

#[test]
fn a_script_may_replace_the_layers_or_the_preloads() {
    for variable in ["OPENCL_LAYERS=", "LD_PRELOAD="] {
        let traced = trace(&Sandbox::new(), &["env", variable, &program("commands"), "loaders"]);
        assert_eq!((traced.launches(), traced.problems()), (vec![10], "[]".into()));
    }
}

#[test]
fn a_program_may_open_close_and_reopen_the_loader() {
    let [by_path, nvidias] = [Sandbox::new(), without_layers()].map(|sandbox| loader(&sandbox));
    let mut with_link = Sandbox::new();
    std::os::unix::fs::symlink(&nvidias, with_link.path("libOpenCL.so")).unwrap();
    with_link.set_env("LD_LIBRARY_PATH", with_link.root().to_owned());
    for (sandbox, name) in [
        (Sandbox::new(), "libOpenCL.so.1"),
        (Sandbox::new(), "libOpenCL.so"),
        (Sandbox::new(), &by_path),
        (without_layers(), "libOpenCL.so.1"),
        (with_link, "libOpenCL.so"),
        (Sandbox::new(), &nvidias),
        (Sandbox::with_drivers(&[Driver::Oclgrind]), "libOpenCL.so.1"),
    ] {
        let traced = trace_unchanged(&sandbox, &[&built("dlopen", &["-ldl"]), name]);
        assert_eq!(traced.launches(), [10], "{name}");
        assert_eq!(traced.process()["live_buffers"], 0);
    }
}

#[test]
fn pyopencl_keeps_the_loader_that_it_bundles() {
    let (python, script) =
        (venv().join("bin/python"), repository("tests/tracing/programs/saxpy.py"));
    let command = [python.to_str().unwrap(), script.to_str().unwrap()];
    let traced = trace_unchanged(&without_layers(), &command);
    assert_contains(&traced.stdout, "/libOpenCL-");
    assert_eq!((traced.launches(), &traced.kernel("saxpy")["timed"]), (vec![50], &50.into()));
    let process = traced.process();
    assert_eq!([&process["buffers_created"], &process["peak_bytes"]], [2, 8_388_608]);
}

#[test]
fn the_users_layers_and_preloads_stay_in_the_program_and_its_children() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OPENCL_LAYERS", library("layer"));
    sandbox.set_env("LD_PRELOAD", library("preload"));
    let traced = trace_unchanged(&sandbox, &[&program("endings"), "system"]);
    assert_eq!(traced.stdout.matches("the layer saw 10 launches").count(), 2);
    assert_eq!(traced.stdout.matches("the preload saw clFinish").count(), 4);
    assert_eq!(traced.launches(), [10, 10]);
}

#[test]
fn a_program_with_address_sanitizer_starts() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ASAN_OPTIONS", "detect_leaks=0");
    let program = built("commands", &["-lOpenCL", "-fsanitize=address"]);
    assert_eq!(trace_unchanged(&sandbox, &[&program, "launch", "10"]).launches(), [10]);
}

#[test]
fn a_leak_checker_finds_nothing_of_the_tracers() {
    let (sandbox, program) =
        (Sandbox::new(), built("threads_query", &["-lOpenCL", "-fsanitize=address"]));
    trace_unchanged(&sandbox, &[&program]);
}

#[test]
fn a_run_inside_a_run_counts_each_call_once() {
    let sandbox = Sandbox::new();
    let inner = [CLTOP, "run", "-o", SNAPSHOT, &program("commands"), "launch", "10"];
    let finished = sandbox.run(&[&["run"], &inner[..]].concat()).success();
    assert_eq!(Trace::of(&sandbox, finished).launches(), [10]);
}

#[test]
fn devices_have_cltops_ids_whatever_the_program_sees() {
    let sandbox = Sandbox::with_drivers(&[Driver::Pocl, Driver::Oclgrind]);
    let run = |driver: Driver| {
        format!("OCL_ICD_VENDORS={} {} launch 3", driver.library(), program("commands"))
    };
    // Discovery knows nothing of the third.
    let script = [Driver::Pocl, Driver::Oclgrind, Driver::Clover].map(run).join(" && LP_CL=1 ");
    let traced = trace(&sandbox, &["sh", "-c", &script]);
    let platform = |kernel: &serde_json::Value| {
        let device = traced.list("devices").iter().find(|device| device["id"] == kernel["device"]);
        device.unwrap()["platform_name"].as_str().unwrap()
    };
    let platforms: Vec<_> = traced.list("kernels").iter().map(platform).collect();
    assert_eq!(platforms, ["Portable Computing Language", "Oclgrind", "Clover"]);
    assert_eq!(traced.list("devices").len(), 3);
}

#[track_caller]
fn assert_says_why(traced: &Trace, reason: &str) {
    assert_eq!(traced.launches(), [0; 0]);
    assert_contains(&traced.stderr, reason);
    assert_contains(&traced.problems(), reason);
}

#[test]
fn a_program_that_was_not_traced_is_told_the_likely_reason() {
    let sandbox = Sandbox::new();
    assert_says_why(&trace(&sandbox, &["true"]), "made no OpenCL call");
    assert_says_why(&trace(&sandbox, &[&built("idle", &["-static"])]), "statically linked");
    let limited = format!("ulimit -f 12000; {} return", program("endings"));
    assert_says_why(&trace(&sandbox, &["sh", "-c", &limited]), "could not share memory");

    fs::copy(built("idle", &[]), sandbox.path("setuid")).unwrap();
    let mut cltop = sandbox.isolated("chown 1 setuid; chmod u+s setuid", CLTOP);
    let finished = cltop.args(["run", "-o", SNAPSHOT, "./setuid"]).run().success();
    assert_says_why(&Trace::of(&sandbox, finished), "is setuid");
}

#[test]
fn oclgrind_and_a_cleared_environment_are_named_as_the_reason() {
    let sandbox = Sandbox::new();
    let command = ["oclgrind", &program("commands"), "launch", "1"];
    assert_says_why(&trace(&sandbox, &command), "ran under `oclgrind`");

    let script = "import ctypes, time; ctypes.CDLL('libOpenCL.so.1'); time.sleep(1)";
    let command = ["sh", "-c", "env -i /usr/bin/python3 -c \"$0\"; true", script];
    assert_says_why(&trace(&sandbox, &command), "ran `python3` with OpenCL, in an environment");
}

#[test]
fn a_loader_that_finds_no_platform_is_named_with_where_it_looked() {
    for (is_nvidias, has_driver) in [(false, false), (true, false), (false, true)] {
        let mut sandbox = Sandbox::with_drivers(&[]);
        is_nvidias.then(|| sandbox.use_nvidias_loader());
        has_driver.then(|| sandbox.add_icd("gone.icd", "/gone.so"));
        let finished = command(&sandbox, &[&program("commands"), "loaders"]).run().exits_with(99);
        let traced = Trace::of(&sandbox, finished);
        let vendors = sandbox.path("vendors/").display().to_string();
        let cause = match has_driver {
            true => format!("got no platform from the 1 driver in {vendors}."),
            false => format!("found no driver in {vendors}, while /etc/OpenCL/vendors/ has"),
        };
        assert_contains(&traced.stderr, &format!("/libOpenCL.so.1, {cause}"));
        assert_eq!(traced.problems().contains("/nvidia/"), is_nvidias);
        assert_eq!(traced.process()["failed_calls"][0]["count"], 1);
    }
}
