//! The key `c`, and attached programs.

use crate::support::{Run, Running, Sandbox, assert_contains, wait_until};
use crate::{launches, replay};

fn start_endless(sandbox: &Sandbox, sets_arguments: &str) -> Running {
    let job = sandbox.command(launches()).args(["endless", sets_arguments]).start();
    wait_until("the program to start", || job.stdout().contains("ready"));
    job
}

fn press_c(sandbox: &Sandbox, arguments: &[&str]) {
    let mut terminal = sandbox.terminal(arguments, 120, 30);
    terminal.wait_for("cltop");
    terminal.send("3");
    terminal.wait_for("c capture");
    terminal.send("c");
    terminal.wait_for("Saved a launch of add as add.clcap");
    sandbox.write("stop", "");
    terminal.wait_for("has ended");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    assert_contains(&terminal.output(), "cltop: saved a launch of add as add.clcap");
    replay(sandbox, "add.clcap");
}

#[test]
fn c_captures_the_selected_kernels_next_launch() {
    press_c(&Sandbox::new(), &["run", "--", &launches(), "endless", "0"]);
}

#[test]
fn c_on_a_kernels_page_opens_its_source_and_esc_comes_back() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.terminal(&["run", "--", &launches(), "endless", "0"], 120, 30);
    terminal.wait_for("cltop");
    terminal.send("3");
    terminal.wait_for("c capture");
    terminal.send("\r");
    terminal.wait_for("c capture, see lines");
    terminal.send("c");
    terminal.wait_for("5 Source");
    terminal.wait_for("void add(");
    terminal.send("1");
    terminal.wait_for("The program was still running");
    terminal.send("\x1b");
    terminal.wait_for("Kernel add");
    sandbox.write("stop", "");
    terminal.wait_for("has ended");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
}

#[test]
fn c_captures_in_an_attached_program() {
    let sandbox = Sandbox::new();
    let mut job = start_endless(&sandbox, "1");
    press_c(&sandbox, &["attach", &job.pid().to_string()]);
    job.finish().success();
}

#[test]
fn arguments_from_before_attaching_are_named_as_the_obstacle() {
    let sandbox = Sandbox::new();
    let mut job = start_endless(&sandbox, "0");
    let mut cltop = sandbox.cltop(&["attach", &job.pid().to_string(), "--capture", "add"]).start();
    wait_until("the refusal", || cltop.stderr().contains("cannot"));
    sandbox.write("stop", "");
    assert_contains(&cltop.finish().exits_with(1).stderr, "0 (to) was set before cltop attached");
    job.finish().success();
}
