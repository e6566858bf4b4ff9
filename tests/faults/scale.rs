//! Traces a job of a given size, checks every total, and measures time and memory.

use std::time::{Duration, Instant};

use crate::faulty_pocl;
use crate::load::{self, total};
use crate::support::{Sandbox, Terminal, assert_contains, is_alive, status_bytes};

const LONGEST_JOB: Duration = Duration::from_secs(3600);

/// `load.c` explains the fields.
#[derive(Debug, Clone, Copy)]
pub struct Job {
    pub launches: u64,
    pub kernels: u64,
    pub threads: u64,
    pub buffers: u64,
    pub children: u64,
}

pub const SMALLEST: Job = Job { launches: 1, kernels: 1, threads: 1, buffers: 0, children: 0 };

#[derive(Debug, Default)]
pub struct Outcome {
    pub seconds: f64,
    /// The highest resident sizes.
    pub cltop_bytes: u64,
    pub program_bytes: u64,
    /// How much each of those rose in the second half of the program's life.
    pub late_growth: [u64; 2],
    pub kernel_rows: usize,
    pub buffer_rows: usize,
    pub dropped_records: u64,
}

impl Job {
    /// PoCL would compile each kernel at its first launch, so many kernels are launched and skipped.
    fn sandbox(&self) -> Sandbox {
        match self.kernels {
            1 => Sandbox::new(),
            _ => faulty_pocl::sandbox(&[("SKIP_KERNEL", "add")]),
        }
    }

    fn arguments(&self) -> Vec<String> {
        let Self { launches, kernels, threads, buffers, children } = self;
        let check = u8::from(*kernels == 1);
        let options = format!(
            "launches={launches} kernels={kernels} threads={threads} buffers={buffers} \
             children={children} check={check}"
        );
        let program = load::program().to_str().unwrap().to_owned();
        [program].into_iter().chain(options.split(' ').map(str::to_owned)).collect()
    }

    /// In the live view, which needs more memory than a run without it.
    pub fn trace(&self) -> Outcome {
        let (sandbox, arguments) = (self.sandbox(), self.arguments());
        let (mut outcome, start) = (Outcome::default(), Instant::now());
        let mut command = sandbox.cltop(&["run", "-o", "out.json", "--"]);
        command.args(&arguments);
        let mut terminal = Terminal::spawn(command, 160, 45);
        let (cltop, mut program, mut peaks) = (terminal.pid(), None, Vec::new());
        while is_alive(cltop) {
            assert!(start.elapsed() < LONGEST_JOB, "still running:\n{}", terminal.text());
            let is_program = |(_, command): &(u32, String)| command.starts_with(&arguments[0]);
            program = program.or_else(|| Some(sandbox.processes().into_iter().find(is_program)?.0));
            let peak = |pid| status_bytes(pid, "VmHWM").unwrap_or(0);
            outcome.cltop_bytes = outcome.cltop_bytes.max(peak(cltop));
            outcome.program_bytes = outcome.program_bytes.max(program.map_or(0, peak));
            if outcome.seconds == 0.0 {
                peaks.push([outcome.cltop_bytes, outcome.program_bytes]);
            }
            terminal.drain();
            if outcome.seconds == 0.0 && terminal.text().contains("has ended") {
                outcome.seconds = start.elapsed().as_secs_f64();
                terminal.send("q");
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let (halfway, last) = (peaks[peaks.len() / 2], peaks[peaks.len() - 1]);
        outcome.late_growth = [last[0] - halfway[0], last[1] - halfway[1]];
        assert!(terminal.wait_for_exit().success(), "{}", terminal.text());
        assert_contains(&terminal.output(), "load: all correct");
        self.check(&sandbox.read_json("out.json"), outcome)
    }

    fn check(&self, snapshot: &serde_json::Value, outcome: Outcome) -> Outcome {
        let (processes, copies) = (&snapshot["processes"], self.children.max(1));
        assert_eq!(processes.as_array().unwrap().len() as u64, copies);
        assert_eq!(total(&snapshot["kernels"], "launches"), self.launches * copies);
        assert_eq!(total(processes, "live_buffers"), self.buffers * copies);
        assert_eq!(total(processes, "live_bytes"), self.buffers * load::BUFFER_BYTES * copies);
        // Each thread has a result buffer, and a scratch buffer for each batch.
        let batches = |thread| (self.launches + self.threads - 1 - thread) / self.threads / 1000;
        let created = self.buffers + self.threads + (0..self.threads).map(batches).sum::<u64>();
        assert_eq!(total(processes, "buffers_created"), created * copies);
        Outcome {
            kernel_rows: snapshot["kernels"].as_array().unwrap().len(),
            buffer_rows: snapshot["buffers"].as_array().unwrap().len(),
            dropped_records: snapshot["dropped_records"].as_u64().unwrap(),
            ..outcome
        }
    }
}
