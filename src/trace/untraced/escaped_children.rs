//! Notices descendants of the program that use OpenCL and have lost the tracer's variables.

use std::collections::BTreeSet;

use std::time::{Duration, Instant};

use crate::model::text;
use crate::procfs::ProcDir;
use crate::wire::PRELOAD_FILE;

/// Short runs are searched often, and long ones seldom.
const SEARCHES_PER_AGE: u32 = 20;
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
const MAX_PROCESSES: usize = 1024;

pub struct EscapeWatch {
    started: Instant,
    next_search: Instant,
    /// Each one's pid and name. One that got the layer all the same is among them.
    pub found: BTreeSet<(u32, String)>,
}

impl EscapeWatch {
    pub fn new() -> Self {
        Self { started: Instant::now(), next_search: Instant::now(), found: BTreeSet::new() }
    }

    pub fn poll(&mut self, program: u32) {
        let now = Instant::now();
        if now < self.next_search || self.found.len() >= MAX_PROCESSES {
            return;
        }
        self.next_search = now + ((now - self.started) / SEARCHES_PER_AGE).min(LONGEST_INTERVAL);
        let mut waiting = vec![program];
        for _ in 0..MAX_PROCESSES {
            let Some(pid) = waiting.pop() else { break };
            let process = ProcDir::of(pid);
            let lacks_tracer = |file| !process.text(file).contains(PRELOAD_FILE);
            // Reading the maps holds up a process, so that comes last.
            if lacks_tracer("environ")
                && process.text("maps").contains("/libOpenCL")
                && lacks_tracer("maps")
            {
                self.found.insert((pid, text::line(process.text("comm").trim_end())));
            }
            waiting.extend(process.children());
        }
    }
}
