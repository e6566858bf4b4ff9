//! `cltop run` in a real terminal, and what another terminal sees of it.

#[path = "../support/mod.rs"]
mod support;

use std::os::unix::process::ExitStatusExt;
use support::{CLTOP, Run, Sandbox, Signal, Terminal, assert_contains, compile, key, wait_until};

fn sim() -> String {
    compile::program("snapshots/sim.c", &["-lOpenCL"]).display().to_string()
}

fn shell(sandbox: &Sandbox, script: &str) -> Terminal {
    let mut terminal = sandbox.terminal(&["run", "--", "sh", "-c", script], 100, 30);
    terminal.wait_for("Overview");
    terminal.send("8");
    terminal
}

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";

#[test]
fn kernels_show_while_it_runs_and_the_view_stays_when_it_ends() {
    let sandbox = Sandbox::new();
    let run = ["run", "-o", "run.json", "--", &sim(), "321", "1", "go"];
    let mut terminal = sandbox.terminal(&run, 120, 36);
    terminal.wait_until("the launches", |screen| {
        screen.lines().any(|row| row.contains("forces") && row.contains(" 321 "))
    });
    terminal.send("8");
    terminal.wait_for("waiting");
    sandbox.write("go", "");
    terminal.wait_for("sim has ended");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    terminal.assert_restored();
    let output = terminal.output();
    let (_, after_the_view) = output.rsplit_once("\x1b[?1049l").unwrap();
    assert_contains(after_the_view, "waiting\r\n");
    assert_contains(after_the_view, "forces");
    let saved = sandbox.read_json("run.json");
    assert_eq!(saved["output"]["lines"], serde_json::json!(["waiting"]));
    assert_eq!(saved["workers"], serde_json::json!([]), "no benchmark starts by itself");
}

#[test]
fn quitting_early_asks_and_can_end_the_program_with_its_children() {
    let sandbox = Sandbox::new();
    let mut terminal = shell(&sandbox, "sleep 1000 & echo $! >child; echo ready; wait");
    terminal.wait_for("ready");
    terminal.send("q");
    terminal.wait_for("End sh?");
    terminal.send(key::ESCAPE);
    terminal.wait_for_absence("End sh?");
    terminal.send("qy");
    assert_eq!(terminal.wait_for_exit().code(), Some(128 + 15));
    let child = sandbox.read("child").trim().parse().unwrap();
    wait_until("the child to end", || !support::is_alive(child));
}

#[test]
fn a_program_that_ignores_the_request_is_killed() {
    let sandbox = Sandbox::new();
    let mut terminal = shell(&sandbox, &format!("trap '' TERM; echo ready; {UNTIL_GO}"));
    terminal.wait_for("ready");
    terminal.send("qq");
    assert_eq!(terminal.wait_for_exit().code(), Some(128 + 9));
}

#[test]
fn the_program_can_be_left_to_finish_in_the_plain_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = shell(&sandbox, &format!("echo early; {UNTIL_GO}; printf late >&2; exit 7"));
    terminal.wait_for("early");
    terminal.send("qn");
    terminal.wait_until("the plain terminal", |screen| screen.starts_with("early"));
    sandbox.write("go", "");
    assert_eq!(terminal.wait_for_exit().code(), Some(7));
    assert!(terminal.text().starts_with("early\nlate\n"), "{}", terminal.text());
}

#[test]
fn ctrl_c_reaches_a_program_that_was_left_to_finish() {
    let sandbox = Sandbox::new();
    let mut terminal = shell(&sandbox, &format!("echo early; {UNTIL_GO}"));
    terminal.wait_for("early");
    terminal.send("qn");
    terminal.wait_until("the plain terminal", |screen| screen.starts_with("early"));
    terminal.send(key::CTRL_C);
    assert_eq!(terminal.wait_for_exit().signal(), Some(libc::SIGINT));
}

#[test]
fn long_output_scrolls_filters_and_is_saved_whole() {
    let sandbox = Sandbox::new();
    let mut terminal = shell(&sandbox, r"printf '\033]0;title\007\033[?1049l'; seq 300000");
    terminal.wait_for("│ 300000");
    terminal.send(key::HOME);
    terminal.wait_for("│ 290001");
    terminal.send("/299999\r");
    terminal
        .wait_until("one line", |screen| screen.contains("│ 299999") && !screen.contains("290001"));
    assert!(terminal.screen().alternate_screen() && !terminal.output().contains("title"));
    terminal.send("qn");
    assert!(terminal.wait_for_exit().success());
    let text = terminal.text();
    let log = text.split_whitespace().find(|word| word.ends_with(".log")).expect(&text);
    assert_eq!(sandbox.read(log).lines().count(), 300_000);
}

#[test]
fn a_stalled_or_killed_cltop_neither_blocks_nor_harms_the_program() {
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        let script = format!("echo ready; {UNTIL_GO}; seq 100000 && {} 5 1 && touch done", sim());
        let mut terminal = shell(&sandbox, &script);
        terminal.wait_for("ready");
        let is_relay = |pid: &u32| {
            std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it == b"cltop\0relay\0")
        };
        let relay = support::children_of(terminal.pid()).into_iter().find(is_relay).unwrap();
        terminal.signal(signal);
        sandbox.write("go", "");
        wait_until("the program to finish", || sandbox.path("done").exists());
        wait_until("the relay to end", || !support::is_alive(relay));
    }
}

#[test]
fn closing_the_terminal_ends_the_program_and_saves_the_run() {
    let sandbox = Sandbox::new();
    let run = ["run", "-o", "run.json", "--", &sim(), "12", "1", "go"];
    let mut terminal = sandbox.terminal(&run, 100, 30);
    terminal.wait_for("Overview");
    terminal.send("8");
    terminal.wait_for("│ waiting");
    terminal.hang_up();
    assert_eq!(terminal.wait_for_exit().code(), Some(128 + 1));
    assert_eq!(sandbox.read_json("run.json")["kernels"][0]["launches"], 12);
}

#[test]
fn a_redirected_error_stream_stays_the_programs() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("sh");
    command.args(["-c", r#"exec "$0" run -- sh -c 'echo out; echo err >&2' 2>errors"#, CLTOP]);
    let mut terminal = Terminal::spawn(command, 100, 30);
    terminal.wait_for("sh has ended");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    assert!(terminal.text().starts_with("out\n") && sandbox.read("errors").starts_with("err\n"));
}

#[test]
fn a_missing_program_is_reported_on_a_restored_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.terminal(&["run", "--", "./missing"], 100, 30);
    assert_eq!(terminal.wait_for_exit().code(), Some(127));
    terminal.assert_restored();
    assert_contains(&terminal.text(), "cannot run ./missing");
}

#[test]
fn another_terminal_sees_the_history_so_far_and_starts_no_benchmark() {
    let sandbox = Sandbox::new();
    let run = sandbox.cltop(&["run", "--", &sim(), "654", "1", "go"]).start();
    wait_until("the launches to be over", || run.stdout().contains("waiting"));
    let mut other = sandbox.terminal(&[], 160, 45);
    other.wait_until("the launches", |screen| {
        screen.lines().any(|row| row.contains("forces") && row.contains(" 654 "))
    });
    other.send("s");
    let screen = other.wait_for("Saved ");
    let file = screen.split_whitespace().find(|word| word.ends_with(".json")).unwrap();
    let saved = sandbox.read_json(file);
    assert_eq!(saved["benchmarks"], serde_json::json!([]));
    assert_contains(&saved["workers"][0]["state"].to_string(), "sim");
}
