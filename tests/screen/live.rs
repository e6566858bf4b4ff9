//! The live view: when benchmarks run, and what happens while they do.

use serde_json::Value;

use crate::script::{Fault, Script};
use crate::support::key::{CTRL_R, ENTER};
use crate::support::{
    Run, Sandbox, Signal, Terminal, assert_contains, children_of, compile, signal, wait_for,
    wait_until,
};
use crate::{screen_after, selected};

/// The machine may be busy with other tests, so this starts the benchmarks with `b`.
fn start_sampling(sandbox: &Sandbox) -> Terminal {
    let mut terminal = sandbox.terminal(&["--no-bench"], 160, 45);
    terminal.wait_for("0:0");
    terminal.send("b");
    terminal.wait_for("sampling");
    terminal
}

fn sim() -> String {
    compile::program("screen/sim.c", &["-lOpenCL"]).to_str().unwrap().to_owned()
}

#[test]
fn an_idle_device_is_measured_automatically_and_a_busy_one_only_on_b() {
    // The mock NVML reports a busy card at this PCI address.
    let address = [0, 0x65, 0, 0].map(u32::to_ne_bytes).concat();
    let script = Script::card("Busy")
        .text(opencl_sys::CL_DEVICE_VENDOR, "NVIDIA Corporation")
        .bytes(opencl_sys::CL_DEVICE_PCI_BUS_INFO_KHR, address);
    let (mut sandbox, log) = script.device("Idle").alone();
    let nvml = compile::library("sensors/nvml.c", "libnvidia-ml.so.1", &[]);
    sandbox.set_env("LD_LIBRARY_PATH", nvml.parent().unwrap());
    let mut terminal = sandbox.terminal(&[], 160, 45);
    terminal.wait_until("both verdicts", |it| {
        it.contains("load from other programs") && it.contains("failed")
    });
    assert_eq!(log.opened(), ["0:1"]);
    terminal.send("b");
    terminal.wait_for("although it is busy");
    wait_until("a context", || log.opened() == ["0:1", "0:0"]);
}

#[test]
fn the_chosen_device_keeps_its_id_and_is_the_only_one_measured() {
    let (sandbox, log) = Script::card("Card one").device("Card two").alone();
    let mut terminal = sandbox.terminal(&["-d", "TWO"], 120, 30);
    terminal.wait_for("failed");
    assert_eq!(selected(&screen_after(&mut terminal, ""))[..3], ["0:1", "Card", "two"]);
    assert!(!terminal.text().contains("Card one"));
    assert_eq!(log.opened(), ["0:1"]);

    let mut ambiguous = sandbox.terminal(&["-d", "card"], 120, 30);
    assert_eq!(ambiguous.wait_for_exit().code(), Some(2));
    ambiguous.assert_restored();
    assert_contains(&ambiguous.text(), "0:1  Card two");
}

#[test]
fn keys_work_while_a_benchmark_hangs_in_the_driver() {
    let (mut sandbox, log) = Script::card("Card").in_call("clCreateContext", Fault::Hang).alone();
    sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "600");
    let mut terminal = sandbox.terminal(&[], 80, 24);
    terminal.wait_until("the hang", |it| it.contains("b cancel") && !log.opened().is_empty());
    assert_contains(&screen_after(&mut terminal, &format!("2{ENTER}/global mem{ENTER}")), "GiB");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    terminal.assert_restored();
}

#[test]
fn results_fill_the_panels_and_come_back_as_cached() {
    let sandbox = Sandbox::new();
    let mut terminal = start_sampling(&sandbox);
    terminal.wait_for("submitted");
    assert_eq!(selected(&screen_after(&mut terminal, "3"))[..2], ["◆", "empty"]);
    assert_contains(&screen_after(&mut terminal, "4"), "worker");
    let screen = screen_after(&mut terminal, "6");
    assert_eq!(selected(&screen)[0], "launch.empty.round_trip");
    assert!(screen.contains("transfer.copy") && !screen.contains("cached"), "{screen}");
    wait_until("the cache", || {
        sandbox.path("cache/cltop/baselines").read_dir().is_ok_and(|mut it| it.next().is_some())
    });

    let mut later = sandbox.terminal(&["--no-bench"], 160, 45);
    later.wait_for("0:0");
    let again = screen_after(&mut later, "6");
    assert_eq!(selected(&again)[..3], selected(&screen)[..3]);
    assert!(selected(&again).contains(&"cached"), "{again}");
}

#[test]
fn b_cancels_and_what_is_finished_stays() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.terminal(&["--no-bench"], 160, 45);
    terminal.wait_for("0:0");
    terminal.send("6B");
    terminal.wait_until("a result", |it| it.contains("▸launch.") && it.contains("b cancel"));
    terminal.send("b");
    let screen = terminal.wait_for("b bench");
    assert!(screen.contains("▸launch.") && !screen.contains("compute."), "{screen}");
}

#[test]
fn the_worker_exits_when_a_traced_program_uses_its_device() {
    let sandbox = Sandbox::new();
    let mut terminal = start_sampling(&sandbox);
    let _run = sandbox.cltop(&["run", "--", &sim(), "0"]).start();
    terminal.wait_for("forces");
    terminal.send("2");
    terminal.wait_for("Held back: sim (");
    wait_until("the worker's end", || children_of(terminal.pid()).is_empty());
}

fn launches(snapshot: &Value) -> u64 {
    snapshot["kernels"].as_array().unwrap().iter().map(|it| it["launches"].as_u64().unwrap()).sum()
}

#[test]
fn a_pause_freezes_the_view_while_counting_goes_on() {
    let sandbox = Sandbox::new();
    let _run = sandbox.cltop(&["run", "--", &sim(), "0"]).start();
    let [mut paused, mut running] = [(); 2].map(|()| sandbox.terminal(&["--no-bench"], 160, 45));
    paused.wait_for("forces");
    let frozen = screen_after(&mut paused, " ");
    assert_contains(&frozen, "PAUSED");
    let count = launches(&sandbox.save(&mut paused));
    running.wait_for("forces");
    wait_until("more launches", || launches(&sandbox.save(&mut running)) > count + 100);
    assert_eq!(screen_after(&mut paused, ""), frozen);
    assert_eq!(launches(&sandbox.save(&mut paused)), count);
    paused.send(" ");
    wait_until("the view to catch up", || launches(&sandbox.save(&mut paused)) > count + 100);
}

#[test]
fn a_leak_is_shown_with_its_site_and_a_reset_keeps_the_live_buffers() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.terminal(&["run", "--", &sim(), "30"], 160, 45);
    terminal.wait_for("has ended");
    let overview = terminal.wait_for("╭ 7 Findings");
    assert_eq!(overview.matches("were never released").count(), 1, "{overview}");
    assert!(!overview.contains("0:0 load"), "{overview}");
    terminal.send("7");
    terminal.wait_for("leak");
    assert_contains(
        &screen_after(&mut terminal, &format!("/leak{ENTER}")),
        "▸ make_scratch (sim.c:",
    );
    assert_eq!(selected(&screen_after(&mut terminal, "4"))[0], "make_scratch");
    assert_eq!(launches(&sandbox.save(&mut terminal)), 60);
    terminal.send(CTRL_R);
    let reset = sandbox.save(&mut terminal);
    assert_eq!((launches(&reset), reset["buffers"].as_array().unwrap().len()), (0, 30));
}

#[test]
fn the_chosen_device_follows_to_other_panels_and_is_cancelled_alone_even_in_a_hang() {
    let script = Script::card("Card one").device("Card two");
    let (mut sandbox, log) = script.in_call("clCreateContext", Fault::Hang).alone();
    sandbox.set_env("CLTOP_DRIVER_TIMEOUT", "600");
    let mut terminal = sandbox.terminal(&["--no-bench"], 160, 45);
    terminal.wait_for("Card two");
    terminal.send("b");
    terminal.wait_until("the hang", |it| it.contains("b cancel") && log.opened() == ["0:0"]);
    terminal.send("j6b");
    terminal.wait_for("Running the quick suite on 0:1");
    terminal.send("2kb");
    wait_until("the second card's turn", || log.opened().len() == 2);
}

#[test]
fn a_new_worker_takes_over_the_rows_of_the_last() {
    let sandbox = Sandbox::new();
    let mut terminal = start_sampling(&sandbox);
    let first = children_of(terminal.pid())[0];
    assert!(signal(first, Signal::SIGKILL));
    terminal.wait_for("SIGKILL");
    terminal.send("b");
    let snapshot = wait_for("the new worker's kernels", || {
        let snapshot = sandbox.save(&mut terminal);
        (snapshot["workers"][0]["state"].to_string().contains("sampling")).then_some(snapshot)
    });
    let kernels = snapshot["kernels"].as_array().unwrap();
    assert_eq!(kernels.iter().filter(|kernel| kernel["name"] == "empty").count(), 1);
    assert_ne!(snapshot["processes"][0]["pid"], first);
}
