//! Runs commands under a time limit, and leaves nothing of them behind.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{POLL_INTERVAL, TIMEOUT};

pub trait Run {
    /// Starts the command in a process group of its own and captures its output.
    fn start(&mut self) -> Running;

    #[track_caller]
    fn run(&mut self) -> Finished {
        self.start().finish()
    }

    #[track_caller]
    fn run_within(&mut self, limit: Duration) -> Finished {
        self.start().finish_within(limit)
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        // Files, unlike pipes, never fill up, and an orphan that holds one open blocks nobody.
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        heed_signals(self);
        let child = self.process_group(0).spawn();
        let child = child.unwrap_or_else(|error| panic!("{:?}: {error}", self.get_program()));
        Running { group: Group(child), stdout, stderr }
    }
}

/// A test run that was started with `&` or `nohup` would pass on the signals that it ignores.
pub(super) fn heed_signals(command: &mut Command) {
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
}

/// A child that leads a process group, which ends with this value.
pub(super) struct Group(pub Child);

impl Group {
    pub fn id(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

pub struct Running {
    group: Group,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.group.0.id()
    }

    /// What it has written so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.group.id(), signal).unwrap();
    }

    /// Signals it and its children, as a terminal does on Ctrl-C.
    pub fn signal_group(&self, signal: Signal) {
        killpg(self.group.id(), signal).unwrap();
    }

    /// Its children live on until this value is dropped, so a test can look for orphans.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        self.finish_within(TIMEOUT)
    }

    #[track_caller]
    pub fn finish_within(&mut self, limit: Duration) -> Finished {
        let deadline = Instant::now() + limit;
        loop {
            if let Some(status) = self.group.0.try_wait().unwrap() {
                return Finished { status, stdout: self.stdout(), stderr: self.stderr() };
            }
            assert!(
                Instant::now() < deadline,
                "still running after {limit:?}\n--- stdout\n{}\n--- stderr\n{}",
                self.stdout(),
                self.stderr()
            );
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        let Self { status, stdout, stderr } = &self;
        assert_eq!(
            status.code(),
            Some(code),
            "{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| {
            panic!("{error}:\n{}\n--- stderr\n{}", self.stdout, self.stderr)
        })
    }
}

/// The parent of a process that still runs. A zombie has ended.
fn living_parent(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|&state| state != "Z")?;
    fields.next()?.parse().ok()
}

/// Returns whether the process existed.
pub fn signal(pid: u32, signal: Signal) -> bool {
    kill(Pid::from_raw(pid as i32), signal).is_ok()
}

pub fn is_alive(pid: u32) -> bool {
    living_parent(pid).is_some()
}

pub(super) fn all_pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn children_of(parent: u32) -> Vec<u32> {
    all_pids().filter(|&pid| living_parent(pid) == Some(parent)).collect()
}

/// A size from `/proc/PID/status`, such as `VmRSS`.
pub fn status_bytes(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}
