//! Twenty minutes of a traced program in the live view, with a second cltop watching it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{Sandbox, Signal, Terminal, signal, status_bytes};
use crate::{judge, load, megabytes};

const MINUTES: usize = 20;
/// The charts keep ten minutes, so memory may grow until then.
const SETTLED: usize = 10;
const MOST_GROWTH_MEGABYTES: f64 = 1.0;

/// The minimum of each over a minute, since saving and sharing take more for a moment.
#[derive(Debug, Clone, Copy)]
struct Use {
    bytes: u64,
    descriptors: usize,
}

impl Use {
    fn of(pid: u32) -> Self {
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        // Pages of files come and go with the cache, and the shared ring has a fixed size.
        Self { bytes: status_bytes(pid, "RssAnon").unwrap(), descriptors }
    }

    fn least(self, other: Self) -> Self {
        let descriptors = self.descriptors.min(other.descriptors);
        Self { bytes: self.bytes.min(other.bytes), descriptors }
    }
}

fn count_files(sandbox: &Sandbox, directory: &str) -> usize {
    let below = |name| 1 + count_files(sandbox, &format!("{directory}/{name}"));
    sandbox.files(directory).into_iter().map(below).sum()
}

/// Steps through the panels meanwhile.
fn watch_a_minute(terminals: &mut [Terminal; 2], pids: [u32; 3]) -> [Use; 3] {
    let (start, mut least) = (Instant::now(), pids.map(Use::of));
    for panel in ('1'..='8').cycle().take_while(|_| start.elapsed() < Duration::from_secs(60)) {
        for terminal in &mut *terminals {
            terminal.drain();
            terminal.send(&panel.to_string());
        }
        sleep(Duration::from_millis(500));
        least = std::array::from_fn(|index| least[index].least(Use::of(pids[index])));
    }
    least
}

pub fn run() -> bool {
    let (sandbox, program) = (Sandbox::new(), load::program());
    let program = program.to_str().unwrap();
    let arguments = ["launches=100000000", "batch=10", "pause=50000", "buffers=100"];
    let run = [&["run", "-o", "out.json", "--", program], &arguments[..]].concat();
    let mut terminals = [&run[..], &[]].map(|args| sandbox.terminal(args, 160, 45));
    terminals.iter_mut().for_each(|terminal| drop(terminal.wait_for("add0")));
    let traced = sandbox.processes().into_iter().find(|process| process.1.starts_with(program));
    let pids = [terminals[0].pid(), terminals[1].pid(), traced.unwrap().0];

    let names = ["cltop run", "the watching cltop", "the program"];
    let mut minutes = Vec::new();
    for minute in 1..=MINUTES {
        let (uses, files) = (watch_a_minute(&mut terminals, pids), count_files(&sandbox, "."));
        print!("minute {minute}: {files} files");
        for (name, Use { bytes, descriptors }) in names.iter().zip(uses) {
            print!("; {name} {:.1} MB, {descriptors} descriptors", megabytes(bytes));
        }
        println!();
        minutes.push((uses, files));
    }
    signal(pids[2], Signal::SIGKILL);

    // Heap fragmentation shifts one minute's figure by some megabytes.
    let (earlier, later) = minutes[SETTLED..].split_at((MINUTES - SETTLED) / 2);
    let [(before, files_before), (after, files_after)] = [earlier, later].map(|half| {
        let least = |(a, files): ([Use; 3], usize), (b, more): ([Use; 3], usize)| {
            (std::array::from_fn(|index| a[index].least(b[index])), files.min(more))
        };
        half.iter().copied().reduce(least).unwrap()
    });
    let mut are_met = judge("no more files", files_after <= files_before);
    for (name, (before, after)) in names.iter().zip(before.iter().zip(after)) {
        let growth = megabytes(after.bytes) - megabytes(before.bytes);
        are_met &= judge(&format!("{name} does not grow"), growth < MOST_GROWTH_MEGABYTES)
            & judge(&format!("{name} opens no more"), after.descriptors <= before.descriptors);
    }
    are_met
}
