//! Kills, stops and resumes cltop, its worker or its program, each time at a random moment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::load::{self, total};
use crate::support::{
    Run, Sandbox, Signal, Terminal, assert_contains, is_alive, signal, wait_until,
};

const LAUNCHES: u64 = 2_000;
/// Enough that saving the file takes long enough to be interrupted.
const BUFFERS: u64 = 10_000;
/// A victim may start and exit between two polls.
const LONGEST_SEARCH: Duration = Duration::from_secs(5);
/// The live view never exits by itself, so its delay needs a cap.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const FILE: &str = "out.json";
const OLDER_FILE: &str = "an older file";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Run,
    LiveRun,
    Bench,
    LiveView,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Cltop,
    Worker,
    Program,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    Kill,
    Terminate,
    Pause,
    PauseThenKill,
}

const TARGETS: [(Job, Victim); 9] = [
    (Job::LiveRun, Victim::Cltop),
    (Job::LiveRun, Victim::Program),
    (Job::Run, Victim::Cltop),
    (Job::Run, Victim::Program),
    (Job::Run, Victim::Worker),
    (Job::Bench, Victim::Cltop),
    (Job::Bench, Victim::Worker),
    (Job::LiveView, Victim::Cltop),
    (Job::LiveView, Victim::Worker),
];
const FAULTS: [Fault; 4] = [Fault::Kill, Fault::Pause, Fault::Terminate, Fault::PauseThenKill];
/// This many rounds inject each fault into each target once.
pub const ROUNDS_PER_CYCLE: usize = TARGETS.len() * FAULTS.len();

#[derive(Debug)]
struct Round {
    victim: Victim,
    fault: Fault,
    /// Counted from the victim's appearance.
    delay: Duration,
    pause: Duration,
}

/// Returns how many faults reached each target while it was running.
pub fn inject(rounds: usize, seed: u64) -> BTreeMap<(Job, Victim), usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut hits = BTreeMap::new();
    // About how long each victim lives on this machine. A miss shortens it.
    let mut lifetimes = TARGETS.map(|_| Duration::from_secs(1));
    for number in 0..rounds {
        let (job, victim) = TARGETS[number % TARGETS.len()];
        let lifetime = &mut lifetimes[number % TARGETS.len()];
        let round = Round {
            victim,
            fault: FAULTS[number % FAULTS.len()],
            delay: lifetime.mul_f64(random.f64()),
            pause: Duration::from_millis(random.u64(..300)),
        };
        eprintln!("round {number} of seed {seed}: {job:?} {round:?}");
        let sandbox = Sandbox::new();
        sandbox.write(FILE, OLDER_FILE);
        let was_hit = match job {
            Job::Run => round.run(&sandbox),
            Job::LiveRun => round.live_run(&sandbox),
            Job::Bench => round.bench(&sandbox),
            Job::LiveView => round.live_view(&sandbox),
        };
        *lifetime = if was_hit {
            lifetime.mul_f64(1.1).min(LONGEST_DELAY)
        } else {
            round.delay.max(*lifetime / 4)
        };
        *hits.entry((job, victim)).or_default() += usize::from(was_hit);
        round.assert_no_leftovers(&sandbox);
    }
    hits
}

fn tracing(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.cltop(&["run", "-o", FILE, "--"]);
    command.arg(load::program()).args(["batch=50", "pause=5000", "progress=1"]);
    command.args([format!("launches={LAUNCHES}"), format!("buffers={BUFFERS}")]);
    command
}

fn wait_for_clean_exit(terminal: &mut Terminal) -> ExitStatus {
    let status = terminal.wait_for_exit();
    if status.signal() != Some(libc::SIGKILL) {
        terminal.assert_restored();
    }
    status
}

impl Round {
    fn ends(&self, victim: Victim) -> bool {
        self.victim == victim && self.fault != Fault::Pause
    }

    fn find_victim(&self, sandbox: &Sandbox, cltop: u32) -> Option<u32> {
        let program = load::program();
        let is_victim = |(pid, command): &(u32, String)| match self.victim {
            Victim::Cltop => *pid == cltop,
            Victim::Worker => command.starts_with("cltop worker"),
            Victim::Program => command.starts_with(program.to_str().unwrap()),
        };
        sandbox.processes().into_iter().find(is_victim).map(|(pid, _)| pid)
    }

    /// Returns whether the victim was still running.
    fn inject_fault(&self, sandbox: &Sandbox, cltop: u32, mut idle: impl FnMut()) -> bool {
        let (mut found, start) = (None, Instant::now());
        wait_until("the victim", || {
            found = self.find_victim(sandbox, cltop);
            found.is_some() || !is_alive(cltop) || start.elapsed() > LONGEST_SEARCH
        });
        let moment = Instant::now() + self.delay;
        while Instant::now() < moment && is_alive(cltop) {
            idle();
            sleep(Duration::from_millis(1));
        }
        let Some(victim) = self.find_victim(sandbox, cltop) else { return false };
        let (first, second) = match self.fault {
            Fault::Kill => return signal(victim, Signal::SIGKILL),
            Fault::Terminate => return signal(victim, Signal::SIGTERM),
            Fault::Pause => (Signal::SIGSTOP, Signal::SIGCONT),
            Fault::PauseThenKill => (Signal::SIGSTOP, Signal::SIGKILL),
        };
        signal(victim, first);
        sleep(self.pause);
        signal(victim, second)
    }

    /// The file is the older one or a whole new one, and only a killed cltop leaves the older.
    fn saved(&self, sandbox: &Sandbox) -> Option<Value> {
        let is_new = sandbox.read(FILE) != OLDER_FILE;
        assert!(is_new || self.ends(Victim::Cltop), "nothing was saved");
        is_new.then(|| sandbox.read_json(FILE))
    }

    fn run(&self, sandbox: &Sandbox) -> bool {
        let mut cltop = tracing(sandbox).start();
        let was_hit = self.inject_fault(sandbox, cltop.pid(), || ());
        self.check_trace(sandbox, cltop.finish().status);
        was_hit
    }

    fn live_run(&self, sandbox: &Sandbox) -> bool {
        let mut terminal = Terminal::spawn(tracing(sandbox), 120, 36);
        let was_hit = self.inject_fault(sandbox, terminal.pid(), || terminal.drain());
        if !self.ends(Victim::Cltop) {
            // The notice goes after a while. The status stays, if the program got as far as OpenCL.
            terminal.wait_until("the end", |it| it.contains("has ended") || it.contains("load: "));
            // For a moment after the program's end, cltop still asks whether to end it.
            terminal.send("qq");
        }
        self.check_trace(sandbox, wait_for_clean_exit(&mut terminal));
        was_hit
    }

    fn check_trace(&self, sandbox: &Sandbox, status: ExitStatus) {
        wait_until("every process's end", || sandbox.processes().is_empty());
        let progress = fs::read(sandbox.path("progress")).unwrap_or_default();
        let count =
            |index| progress.as_chunks().0.get(index).map_or(0, |&it| u64::from_ne_bytes(it));
        let [begun, enqueued, is_correct] = [0_usize, 1, 2].map(count);
        let is_passed_on = self.victim == Victim::Cltop && self.fault == Fault::Terminate;
        let has_started = sandbox.path("progress").exists();
        if has_started && !self.ends(Victim::Program) && !is_passed_on {
            assert_eq!((enqueued, is_correct), (LAUNCHES, 1), "the program was harmed");
        }
        let Some(snapshot) = self.saved(sandbox) else { return };
        let (launches, process) =
            (total(&snapshot["kernels"], "launches"), &snapshot["processes"][0]);
        match process["ending"]["how"].as_str() {
            Some("exited") => {
                assert_eq!(launches, LAUNCHES);
                assert_eq!(process["live_bytes"], BUFFERS * load::BUFFER_BYTES);
                assert!(status.success() || self.ends(Victim::Cltop), "{status}");
            }
            Some("killed") => {
                assert!((enqueued..=begun).contains(&launches), "{enqueued} {launches} {begun}");
                let expected = process["ending"]["signal"].as_i64().unwrap() as i32 + 128;
                assert!(status.code() == Some(expected) || status.signal().is_some(), "{status}");
            }
            // It was killed before its first call, or this is a checkpoint.
            None => assert!(begun == 0 || !process.is_null() && status.signal().is_some()),
            Some(other) => panic!("it ended as {other}"),
        }
    }

    fn bench(&self, sandbox: &Sandbox) -> bool {
        let mut cltop =
            sandbox.cltop(&["bench", "--quick", "--only", "launch", "-o", FILE]).start();
        let was_hit = self.inject_fault(sandbox, cltop.pid(), || ());
        let output = cltop.finish();
        if self.fault == Fault::Pause || output.status.success() {
            let snapshot = self.saved(sandbox).expect("success means that it was saved");
            let rows = snapshot["benchmarks"].as_array().unwrap();
            let is_whole = rows.iter().any(|row| row["name"] == "launch.empty.batched")
                && rows.iter().all(|row| row["status"] != "failed");
            assert!(is_whole && output.status.success(), "{output:?}");
        } else if self.victim == Victim::Worker {
            assert_contains(&output.stderr, "(SIG");
        }
        if sandbox.read(FILE) != OLDER_FILE {
            sandbox.read_json(FILE);
        }
        was_hit
    }

    fn live_view(&self, sandbox: &Sandbox) -> bool {
        let mut terminal = sandbox.terminal(&[], 120, 36);
        terminal.wait_for("0:0");
        terminal.send("b");
        let was_hit = self.inject_fault(sandbox, terminal.pid(), || terminal.drain());
        if !self.ends(Victim::Cltop) {
            assert_eq!(sandbox.save(&mut terminal)["devices"][0]["id"], "0:0");
            terminal.send("q");
        }
        let status = wait_for_clean_exit(&mut terminal);
        assert!(status.success() || self.ends(Victim::Cltop), "{status}");
        was_hit
    }

    fn assert_no_leftovers(&self, sandbox: &Sandbox) {
        wait_until("every process's end", || sandbox.processes().is_empty());
        if self.ends(Victim::Cltop) {
            sandbox.run(&["run", "--", "true"]).success();
        }
        let left = [sandbox.files("tmp"), sandbox.files("run/cltop")].concat();
        assert_eq!(left, [""; 0]);
        let hidden: Vec<_> =
            sandbox.files("").into_iter().filter(|it| it.starts_with('.')).collect();
        let is_killed = self.ends(Victim::Cltop) && self.fault != Fault::Terminate;
        match &hidden[..] {
            [] => {}
            // Linux cannot link a file over another, so a whole one is hidden until its rename.
            [new] if is_killed && new.starts_with(&format!(".{FILE}.")) => {
                sandbox.run(&["export", "--format", "text", new]).success();
            }
            _ => panic!("left behind: {hidden:?}"),
        }
    }
}
