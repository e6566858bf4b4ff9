//! A signal reaches the program once, whoever it was sent to.

use std::ffi::c_int;
use std::fs;

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1};

use crate::support::{CLTOP, Run, Sandbox, Terminal, compile, key, wait_until};

/// A program that logs its signals, under a cltop that leads a session in a terminal.
struct Job {
    sandbox: Sandbox,
    terminal: Terminal,
}

impl Job {
    fn start(options: &[&str], arguments: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let mut command = sandbox.cltop(&[&["run"], options].concat());
        command.arg(compile::program("harmless/programs/signal_log.c", &[])).args(arguments);
        let mut terminal = Terminal::spawn(command, 100, 30);
        terminal.wait_until("the program", |_| sandbox.path("log").exists());
        Self { sandbox, terminal }
    }

    fn cltop(&self) -> i32 {
        self.terminal.pid() as i32
    }

    /// The processes whose name, executable and command line `is_chosen` accepts.
    fn processes(&self, is_chosen: impl Fn([&str; 3]) -> bool) -> Vec<i32> {
        let all = self.sandbox.processes().into_iter().filter(|(pid, command)| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            let executable = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
            is_chosen([name.trim(), executable.to_str().unwrap(), command])
        });
        all.map(|(pid, _)| pid as i32).collect()
    }

    /// Sends each signal to each target, and returns the program's log of them. cltop is stopped
    /// meanwhile, so the time that this takes does not matter.
    fn deliveries(&mut self, signals: &[c_int], targets: &[i32]) -> Vec<String> {
        send(self.cltop(), SIGSTOP);
        wait_until("cltop to stop", || is_stopped(self.cltop() as u32));
        for &signal in signals {
            targets.iter().for_each(|&target| send(target, signal));
        }
        send(self.cltop(), SIGCONT);
        let mut log = self.take_log();
        log.retain(|line| *line != SIGCONT.to_string());
        log
    }

    /// cltop passes signals on in order, so all earlier ones have come when the highest has.
    fn take_log(&mut self) -> Vec<String> {
        let last = libc::SIGRTMAX();
        send(self.cltop(), last);
        let sandbox = &self.sandbox;
        self.terminal
            .wait_until("the log", |_| sandbox.read("log").ends_with(&format!("{last}\n")));
        let mut log = Vec::from_iter(sandbox.read("log").lines().map(String::from));
        sandbox.write("log", "");
        log.pop();
        log.sort();
        log
    }

    /// The program's output must still get through, and its status is cltop's.
    fn finish(mut self) {
        self.sandbox.write("go", "");
        assert_eq!(self.terminal.wait_for_exit().code(), Some(7));
        assert!(self.terminal.text().contains("done"));
        wait_until("every process's end", || self.sandbox.processes().is_empty());
    }
}

/// A negative target is a group.
fn send(target: i32, signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(target, signal) };
}

fn is_stopped(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
}

fn lines(signals: &[c_int]) -> Vec<String> {
    let mut lines = Vec::from_iter(signals.iter().map(c_int::to_string));
    lines.sort();
    lines
}

#[test]
fn every_signal_comes_once_from_cltop_its_group_or_the_whole_job() {
    // SIGCONT discards the stop signals, and SIGCHLD merges with those for cltop's own children.
    let others = [SIGKILL, SIGSTOP, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGCHLD];
    let signals = (1..32).chain(libc::SIGRTMIN()..libc::SIGRTMAX());
    let mut signals = Vec::from_iter(signals.filter(|signal| !others.contains(signal)));
    signals.extend([libc::SIGRTMIN(); 2]);
    for (options, arguments) in
        [(&["--no-tui"][..], &[][..]), (&["--no-tui"], &["leave"]), (&[], &[])]
    {
        let mut job = Job::start(options, arguments);
        for targets in [job.processes(|_| true), vec![-job.cltop()], vec![job.cltop()]] {
            let log = job.deliveries(&signals, &targets);
            assert_eq!(log, lines(&signals), "{options:?} {arguments:?} {targets:?}");
        }
        job.finish();
    }
}

#[test]
fn a_signal_comes_once_to_processes_that_are_picked_by_name() {
    let mut job = Job::start(&["--no-tui"], &[]);
    let picked = [
        job.processes(|[name, ..]| name.contains("cltop")),
        job.processes(|[_, executable, _]| executable.ends_with("/cltop")),
        job.processes(|[.., command]| command.contains("cltop run")),
        job.processes(|[.., command]| command.contains("signal_log")),
        // As `timeout` does.
        vec![job.cltop(), -job.cltop()],
    ];
    for targets in picked {
        assert_eq!(job.deliveries(&[SIGTERM], &targets), lines(&[SIGTERM]), "{targets:?}");
    }
    job.finish();
}

#[test]
fn values_stops_and_keys_arrive_even_once_the_witnesses_are_stopped_or_dead() {
    let mut job = Job::start(&["--no-tui"], &[]);
    let witnesses = job.processes(|[name, ..]| name == "signal-witness");
    assert_eq!(witnesses.len(), 2);
    witnesses.iter().for_each(|&witness| send(witness, SIGSTOP));
    send(-job.cltop(), SIGTERM);
    assert_eq!(job.take_log(), lines(&[SIGTERM]));

    witnesses.iter().for_each(|&witness| send(witness, SIGKILL));
    // SAFETY: the value is a number, which nobody follows.
    unsafe { libc::sigqueue(job.cltop(), SIGUSR1, libc::sigval { sival_ptr: 42 as _ }) };
    send(job.cltop(), SIGTSTP);
    job.terminal.send(key::CTRL_C);
    job.terminal.wait_for("^C");
    assert_eq!(job.take_log(), ["10=42", "2", "20"]);
    job.finish();
}

#[test]
fn a_shells_job_control_sees_the_program() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("bash");
    shell.args(["--norc", "-ib"]).env("PS1", "$ ").env("CLTOP", CLTOP);
    let mut terminal = Terminal::spawn(shell, 120, 60);
    // The first Ctrl-Z is handled, and the second stops it.
    let script = "trap 'trap - TSTP; echo handled' TSTP; echo ready\n\
                  until read -r line; do :; done; echo \"got $line\"";
    sandbox.write("script", script);
    terminal.send("$CLTOP run --no-tui sh script\r");
    terminal.wait_for("ready");
    terminal.send(key::CTRL_Z);
    terminal.wait_for("handled");
    terminal.send("one\r");
    assert!(!terminal.wait_for("nothing was traced").contains("Stopped"));
    terminal.wait_for("got one");

    let stops = |count| move |screen: &str| screen.matches("Stopped").count() == count;
    terminal.send("$CLTOP run sh -c 'head -1' | tr a-z A-Z\r");
    wait_until("the reader", || sandbox.processes().iter().any(|(_, words)| words == "head -1 "));
    terminal.send(key::CTRL_Z);
    terminal.wait_until("a stop", stops(1));
    // Reading in the background stops it again.
    terminal.send("bg\r");
    terminal.wait_until("another stop", stops(2));
    terminal.send("fg; echo status$?\ntwo\n");
    assert!(terminal.wait_for("status0").contains("TWO"));
}

#[test]
fn cltop_stops_with_a_program_that_stops_itself_and_goes_on_with_it() {
    let sandbox = Sandbox::new();
    let script = "echo $$ >pid; for stop in TSTP TTIN TTOU; do echo $stop >next; kill -$stop $$; done; exit 7";
    let mut job = sandbox.cltop(&["run", "--no-tui", "sh", "-c", script]).start();
    let cltop = job.pid() as i32;
    for stop in ["TSTP", "TTIN", "TTOU"] {
        wait_until("both to stop", || {
            sandbox.path("next").exists()
                && sandbox.read("next").trim() == stop
                && is_stopped(sandbox.read("pid").trim().parse().unwrap())
                && is_stopped(job.pid())
        });
        let target = match stop {
            "TSTP" => -cltop,
            "TTIN" => cltop,
            _ => sandbox.read("pid").trim().parse().unwrap(),
        };
        send(target, SIGCONT);
    }
    job.finish().exits_with(7);
}
