//! The running program that tests and the benchmark attach to.

use std::fs;
use std::io::{PipeWriter, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Finished, Run, Running, Sandbox, compile, is_alive, wait_for, wait_until};

pub fn steady() -> PathBuf {
    compile::program("attach/programs/steady.c", &["-O2", "-lOpenCL"])
}

/// PoCL's `basic` device has no threads, so only the program's own can be injected into.
pub fn without_driver_threads() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_DEVICES", "basic");
    sandbox
}

/// glibc then overwrites freed memory, so that a later use shows. Its per-thread cache would not.
pub fn perturbed(mut sandbox: Sandbox) -> Sandbox {
    sandbox.set_env("MALLOC_PERTURB_", "165");
    sandbox.set_env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    sandbox
}

pub struct Job {
    pub pid: u32,
    pub running: Running,
    input: PipeWriter,
}

impl Job {
    pub fn start(sandbox: &Sandbox, mode: &str) -> Self {
        Self::of(sandbox.command(steady()).arg(mode))
    }

    /// Any command that prints "ready", and prints "right" once its input has ended.
    pub fn of(command: &mut Command) -> Self {
        let (reader, input) = std::io::pipe().unwrap();
        let running = command.stdin(reader).start();
        let job = Self { pid: running.pid(), running, input };
        job.wait_for_line("ready", 0);
        job
    }

    /// Gives what it has printed since the first `skipped` bytes.
    pub fn wait_for_line(&self, line: &str, skipped: usize) -> String {
        wait_until(line, || {
            let (was_alive, output) = (is_alive(self.running.pid()), self.running.stdout());
            let has_line = output[skipped..].lines().any(|it| it == line);
            assert!(has_line || was_alive, "it has ended:\n{output}\n{}", self.running.stderr());
            has_line
        });
        self.running.stdout()[skipped..].to_owned()
    }

    pub fn tell(&mut self, request: &str) {
        writeln!(self.input, "{request}").unwrap();
    }

    pub fn ask(&mut self, request: &str) -> String {
        let before = self.running.stdout().len();
        self.tell(request);
        self.wait_for_line(&format!("done: {request}"), before)
    }

    pub fn attach_command(&self, sandbox: &Sandbox, options: &[&str]) -> Command {
        sandbox
            .cltop(&[&["attach", &self.pid.to_string(), "-o", "attached.json"], options].concat())
    }

    /// A preloaded library causes a mishap at cltop's ptrace request of that number.
    pub fn attach_with_mishap(&self, sandbox: &Sandbox, mishap: &str, request: usize) -> Finished {
        let meddler = compile::library("attach/programs/meddler.c", "meddler.so", &["-ldl"]);
        let mut command = self.attach_command(sandbox, &["--duration", "0.01"]);
        command.env("LD_PRELOAD", meddler).env("MISHAP", mishap);
        command.env("AT_REQUEST", request.to_string()).run()
    }

    /// Returns once cltop says that it is attached.
    pub fn attach(&self, sandbox: &Sandbox, options: &[&str]) -> Running {
        // On a loaded machine, cltop gets few looks at a program that is nearly always in `malloc`.
        let cltop = wait_for("a safe point", || {
            let cltop = self.attach_command(sandbox, options).start();
            wait_until("cltop to attach", || cltop.stderr().contains('\n'));
            (!cltop.stderr().contains("safe point")).then_some(cltop)
        });
        assert!(cltop.stderr().starts_with("cltop: attached"), "{}", cltop.stderr());
        cltop
    }

    /// Attaches for a moment, and gives the snapshot.
    pub fn sample(&self, sandbox: &Sandbox) -> Value {
        self.attach_command(sandbox, &["--duration", "0.5"]).run().success();
        sandbox.read_json("attached.json")
    }

    pub fn has_tracer_thread(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).unwrap().flatten();
        threads
            .flat_map(|it| fs::read_to_string(it.path().join("comm")))
            .any(|name| name == "cltop\n")
    }

    pub fn wait_until_quiet(&self) {
        wait_until("the tracer's thread to end", || !self.has_tracer_thread());
    }

    pub fn maps(&self) -> String {
        fs::read_to_string(format!("/proc/{}/maps", self.pid)).unwrap()
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid)).unwrap().count()
    }

    /// Ends its input, checks its verdict on itself, and gives its output.
    #[track_caller]
    pub fn finish(mut self) -> String {
        drop(self.input);
        let output = self.running.finish().success().stdout;
        assert!(output.lines().last().is_some_and(|line| line.starts_with("right")), "{output}");
        output
    }
}
