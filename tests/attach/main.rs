//! `cltop attach`, on programs that are already running.

#![cfg(target_arch = "x86_64")]

mod cycles;
mod harmless;
mod job;
mod lifetimes;
mod reach;
mod refusals;
#[path = "../support/mod.rs"]
mod support;

use job::Job;
use serde_json::Value;
use support::{Driver, Run, Sandbox, Signal, assert_contains};

#[track_caller]
fn launches(snapshot: &Value) -> u64 {
    let kernels = snapshot["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 1, "{snapshot:#}");
    assert_eq!(kernels[0]["name"], "advance");
    kernels[0]["launches"].as_u64().unwrap()
}

#[test]
fn counts_are_exact_on_each_driver_and_pocl_s_commands_are_timed() {
    for driver in [Driver::Pocl, Driver::Rusticl, Driver::Oclgrind] {
        let sandbox = Sandbox::with_drivers(&[driver]);
        let mut job = Job::start(&sandbox, "idle");
        let mut cltop = job.attach(&sandbox, &[]);
        std::thread::sleep(std::time::Duration::from_millis(100));
        job.ask("launch 1000");
        cltop.signal(Signal::SIGINT);
        assert_contains(&cltop.finish().success().stderr, "was left running");

        let snapshot = sandbox.read_json("attached.json");
        assert_eq!(launches(&snapshot), 1000, "{driver:?}");
        assert_eq!(snapshot["transfers"][0]["count"], 500, "{driver:?}");
        assert_eq!(snapshot["processes"][0]["ending"]["how"], "detached");
        if driver == Driver::Pocl {
            assert!(snapshot["kernels"][0]["p50_ns"].as_u64() > Some(0));
            assert_eq!(snapshot["processes"][0]["timing_methods"][0], "twin_queue");
        }
        job.finish();
    }
}

#[test]
fn the_settings_choose_the_site_without_the_screen_too() {
    let sandbox = Sandbox::new();
    sandbox.write("config/cltop/config.toml", "skip_frames = ['answer']");
    let mut job = Job::start(&sandbox, "idle");
    let mut cltop = job.attach(&sandbox, &[]);
    job.ask("leak");
    job.finish();
    cltop.finish().success();
    let buffers = sandbox.read_json("attached.json")["buffers"].take();
    let leaked = buffers.as_array().unwrap().iter().find(|it| it["size_bytes"] == 1 << 20);
    assert_eq!(leaked.unwrap()["site"]["function"], "main");
}

#[test]
fn memory_is_partial_and_only_a_newer_buffer_is_a_leak() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "idle");
    let mut cltop = job.attach(&sandbox, &[]);
    job.ask("launch 1000");
    job.ask("leak");
    job.finish();
    assert_contains(&cltop.finish().success().stderr, "2 buffers seen (partial");

    let snapshot = sandbox.read_json("attached.json");
    let process = &snapshot["processes"][0];
    assert_eq!((&process["attached"], &process["ending"]["status"]), (&true.into(), &0.into()));
    let buffers = snapshot["buffers"].as_array().unwrap().iter();
    let buffers =
        buffers.map(|it| (it["size_bytes"].as_u64().unwrap(), it["predates_attach"] == true));
    assert_eq!(Vec::from_iter(buffers), [(1024, true), (1 << 20, false)]);
    let findings = snapshot["findings"].as_array().unwrap().iter();
    let about_memory = findings.filter(|it| it["rule"] == "leak" || it["rule"] == "unused-buffer");
    assert_eq!(Vec::from_iter(about_memory.map(|it| &it["bytes"])), [1 << 20]);
}

#[test]
fn without_a_pid_it_lists_the_candidates() {
    let sandbox = Sandbox::new();
    let job = Job::start(&sandbox, "idle");
    let listing = sandbox.run(&["attach"]).success().stdout;
    let is_its_row = |line: &&str| line.trim_start().starts_with(&format!("{} ", job.pid));
    assert_contains(listing.lines().find(is_its_row).expect(&listing), "steady idle");
    for duration in ["0", "-1", "soon", "inf"] {
        job.attach_command(&sandbox, &[&format!("--duration={duration}")]).run().exits_with(2);
    }
}

#[test]
fn the_view_fills_and_quitting_detaches() {
    let sandbox = Sandbox::new();
    let job = Job::start(&sandbox, "launch");
    let mut terminal = sandbox.terminal(&["attach", &job.pid.to_string()], 140, 44);
    terminal.wait_for("advance");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    job.wait_until_quiet();
    job.finish();
}

#[test]
fn the_a_key_attaches_and_detaches() {
    // In a pid namespace, the list has no other test's process.
    let sandbox = Sandbox::new();
    let script = "sleep 1000 | \"$1\" launch > log & until grep -qs ready log; do sleep 0.1; done
                  exec \"$0\" --no-bench";
    let mut command = sandbox.isolated("", "unshare");
    command.args(["--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]);
    command.arg(support::CLTOP).arg(job::steady());
    let mut terminal = support::Terminal::spawn(command, 140, 44);
    terminal.wait_for("steady launch");
    terminal.send("a");
    terminal.wait_for("advance");
    terminal.wait_for("a detach");
    terminal.send("a");
    terminal.wait_for("detached");
    assert_eq!(sandbox.read("log"), "ready\n");
}
