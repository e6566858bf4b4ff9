//! The program gets the signal settings, and its parent the ending, that they would untraced.

use std::os::unix::process::ExitStatusExt;

use crate::support::{CLTOP, Run, Sandbox, Signal, assert_contains, wait_until};

const RUN: [&str; 4] = [CLTOP, "run", "--no-tui", "--"];

#[test]
fn ignored_and_blocked_signals_are_inherited_and_no_others() {
    let sandbox = Sandbox::new();
    let mut seen = Vec::new();
    for setting in [
        "--default-signal",
        "--ignore-signal=PIPE",
        "--ignore-signal=CHLD,HUP,WINCH,XFSZ,RTMIN",
        "--block-signal=TERM,CHLD,PIPE,RTMAX",
    ] {
        let [untraced, traced] = [&[][..], &RUN].map(|prefix| {
            let mut command = sandbox.command("env");
            command.arg(setting).args(prefix).args(["grep", "^Sig[IB]", "/proc/self/status"]);
            command.run().success().stdout
        });
        assert_eq!(traced, untraced, "{setting}");
        assert!(!seen.contains(&untraced), "{setting} has no effect");
        seen.push(untraced);
    }
}

#[test]
fn a_signal_that_starts_blocked_reaches_a_program_that_waits_for_it() {
    let script = "import signal; print('ready', flush=True); print(+signal.sigwait([15]))";
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("env");
    command.arg("--block-signal=TERM").args(RUN).args(["/usr/bin/python3", "-c", script]);
    let mut running = command.start();
    wait_until("the program", || running.stdout() == "ready\n");
    running.signal(Signal::SIGTERM);
    assert_eq!(running.finish().success().stdout, "ready\n15\n");
}

#[test]
fn ctrl_c_ends_a_shells_loop_after_the_report() {
    let script = "for i in 1 2; do \"$@\" sh -c 'echo ready; exec sleep 60'; echo went on; done";
    let sandbox = Sandbox::new();
    let mut running = sandbox.command("bash").args(["-c", script, "bash"]).args(RUN).start();
    wait_until("the program", || running.stdout() == "ready\n");
    running.signal_group(Signal::SIGINT);
    let finished = running.finish();
    assert_eq!((finished.status.signal(), &*finished.stdout), (Some(libc::SIGINT), "ready\n"));
    assert_contains(&finished.stderr, "made no OpenCL call");
}

#[test]
fn a_shell_sees_128_and_the_signal() {
    let script = "for name in INT QUIT TERM; do \"$@\" sh -c \"kill -$name \\$\\$\"; echo $?; done";
    let sandbox = Sandbox::new();
    let finished = sandbox.command("bash").args(["-c", script, "bash"]).args(RUN).run();
    assert_eq!(finished.stdout, "130\n131\n143\n");
}
