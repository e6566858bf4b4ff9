//! Runs a program under cltop, and reads the snapshot.

use std::process::Command;

use serde_json::Value;

use crate::support::{Finished, Run, Running, Sandbox, compile, wait_for};

pub const SNAPSHOT: &str = "trace.json";

/// One of the C programs in `programs/`, linked with the loader.
pub fn program(name: &str) -> String {
    built(name, &["-lOpenCL"])
}

pub fn built(name: &str, flags: &[&str]) -> String {
    compile::program(&format!("tracing/programs/{name}.c"), flags).to_str().unwrap().to_owned()
}

pub fn library(name: &str) -> String {
    let library =
        compile::library(&format!("tracing/programs/{name}.c"), &format!("{name}.so"), &[]);
    library.to_str().unwrap().to_owned()
}

/// `arguments` are further options, and the command.
pub fn command(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    sandbox.cltop(&[&["run", "--no-tui", "-o", SNAPSHOT], arguments].concat())
}

/// Traces a program that succeeds.
#[track_caller]
pub fn trace(sandbox: &Sandbox, arguments: &[&str]) -> Trace {
    Trace::of(sandbox, command(sandbox, arguments).run().success())
}

/// As [`trace`], and checks that the program writes what it writes untraced.
#[track_caller]
pub fn trace_unchanged(sandbox: &Sandbox, command: &[&str]) -> Trace {
    let untraced = sandbox.command(command[0]).args(&command[1..]).run().success();
    let traced = trace(sandbox, command);
    assert_eq!(traced.stdout, untraced.stdout);
    assert!(!traced.stderr.contains("ld.so") && !traced.stderr.contains("no version information"));
    traced
}

/// The pid of the program, once it is in `wait_for_file`.
pub fn waiting_program(running: &Running) -> u32 {
    wait_for("the program to wait", || {
        running.stdout().split_once("waiting for go as ")?.1.split_once('\n')?.0.parse().ok()
    })
}

pub struct Trace {
    pub stdout: String,
    pub stderr: String,
    pub snapshot: Value,
}

impl Trace {
    #[track_caller]
    pub fn of(sandbox: &Sandbox, Finished { stdout, stderr, .. }: Finished) -> Self {
        Self { stdout, stderr, snapshot: sandbox.read_json(SNAPSHOT) }
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.snapshot[name].as_array().unwrap()
    }

    #[track_caller]
    pub fn process(&self) -> &Value {
        let [only] = self.list("processes") else { panic!("not one process:\n{}", self.stderr) };
        only
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> &Value {
        let kernel = self.list("kernels").iter().find(|kernel| kernel["name"] == name);
        kernel.unwrap_or_else(|| panic!("no kernel {name}:\n{}", self.stderr))
    }

    /// Each process's launches, in rising order.
    pub fn launches(&self) -> Vec<u64> {
        let of = |process: &Value| {
            let kernels = self.list("kernels").iter().filter(|it| it["process"] == process["id"]);
            kernels.map(|kernel| number(&kernel["launches"])).sum()
        };
        let mut launches: Vec<u64> = self.list("processes").iter().map(of).collect();
        launches.sort_unstable();
        launches
    }

    pub fn spans(&self, kind: &str) -> Vec<&Value> {
        let spans = self.list("timeline").iter().flat_map(|lane| lane["spans"].as_array().unwrap());
        spans.filter(|span| span["kind"] == kind).collect()
    }

    pub fn problems(&self) -> String {
        self.snapshot["problems"].to_string()
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

/// Some of an object's values, to compare with an array.
pub fn fields(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|&key| object[key].clone()).collect()
}
