//! Which processes there are, and which of them hold a device open.
//!
//! Looking into every process takes tens of milliseconds on a desktop. So a process is inspected
//! when it appears and then ever more rarely, within a budget of processor time.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::time::ClockId;
use nix::unistd::{SysconfVar, sysconf};

use super::kernel_files;
use crate::model::text;

/// The part of one core that inspections may use, and how much of it can be saved up.
const BUDGET: f64 = 0.0005;
const MAX_SAVINGS_SECONDS: f64 = 0.2;
/// The pause between inspections doubles this many times, from one second.
const MAX_DOUBLINGS: u32 = 6;

/// What to look for in each process.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wanted {
    /// Parts of libraries' paths.
    pub libraries: Vec<&'static str>,
    pub drm_files: bool,
}

#[derive(Debug)]
pub struct Process {
    pub directory: PathBuf,
    pub is_child: bool,
    pub is_worker: bool,
    /// Those of [`Wanted::libraries`] that it has mapped.
    pub libraries: Vec<&'static str>,
    /// The `fdinfo` file of each descriptor that it has open in `/dev/dri`.
    pub drm_files: Vec<PathBuf>,
    inspections: u32,
    due: Instant,
}

/// From `/proc/PID/stat`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stat {
    parent: u32,
    pub cpu_seconds: f64,
    /// Of the children that it has waited for.
    pub children_cpu_seconds: f64,
    pub resident_bytes: u64,
}

impl Stat {
    pub fn read(directory: &Path) -> Option<Self> {
        let unit = |name| u64::try_from(sysconf(name).ok()??).ok();
        let stat = kernel_files::text(directory.join("stat"))?;
        // Field 2 is the name, which may hold spaces and brackets. The numbers are those of proc(5).
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let seconds = |number| Some(field(number)? as f64 / unit(SysconfVar::CLK_TCK)? as f64);
        Some(Self {
            parent: field(4)?.try_into().ok()?,
            cpu_seconds: seconds(14)? + seconds(15)?,
            children_cpu_seconds: seconds(16)? + seconds(17)?,
            resident_bytes: field(24)?.checked_mul(unit(SysconfVar::PAGE_SIZE)?)?,
        })
    }
}

pub struct ProcessScan {
    proc: PathBuf,
    wanted: Wanted,
    pub processes: BTreeMap<u32, Process>,
    /// Infinite until every process has been inspected once.
    savings_seconds: f64,
    updated: Instant,
}

impl ProcessScan {
    pub fn new(proc: PathBuf) -> Self {
        let (wanted, processes) = Default::default();
        Self { proc, wanted, processes, savings_seconds: 0.0, updated: Instant::now() }
    }

    pub fn look_for(&mut self, wanted: Wanted) {
        if wanted != self.wanted {
            self.wanted = wanted;
            self.savings_seconds = f64::INFINITY;
            self.processes.values_mut().for_each(|process| process.inspections = 0);
        }
    }

    pub fn update(&mut self, now: Instant) {
        let mut before = std::mem::take(&mut self.processes);
        for (pid, directory) in kernel_files::numbered(&self.proc, "") {
            let mut process = before.remove(&pid).unwrap_or_else(|| Process::new(directory, now));
            if process.is_child && !process.is_worker {
                // Asked again each time, because a child may not have reached its exec yet.
                let arguments = kernel_files::text(process.directory.join("cmdline"));
                process.is_worker = arguments.is_some_and(|all| all.starts_with("cltop\0worker\0"));
            }
            self.processes.insert(pid, process);
        }
        self.savings_seconds += BUDGET * now.duration_since(self.updated).as_secs_f64();
        self.updated = now;
        self.inspect_those_due(now);
        self.savings_seconds = self.savings_seconds.min(MAX_SAVINGS_SECONDS);
    }

    fn inspect_those_due(&mut self, now: Instant) {
        let is_due = |process: &&mut Process| process.inspections == 0 || process.due <= now;
        let mut due: Vec<_> = self.processes.values_mut().filter(is_due).collect();
        due.sort_by_key(|process| (process.inspections, process.due));
        for process in due {
            // New processes are the likeliest users, so old ones leave them most of the savings.
            let is_old = process.inspections == MAX_DOUBLINGS;
            if self.savings_seconds <= if is_old { 0.75 * MAX_SAVINGS_SECONDS } else { 0.0 } {
                break;
            }
            let started = thread_cpu_seconds();
            process.inspect(&self.wanted, now);
            self.savings_seconds -= thread_cpu_seconds() - started;
        }
    }

    /// Whether it is this cltop or one of its workers.
    pub fn is_own(&self, pid: u32) -> bool {
        pid == std::process::id() || self.processes.get(&pid).is_some_and(|it| it.is_worker)
    }

    pub fn name(&self, pid: u32) -> Option<String> {
        // A worker starts through `/proc/self/exe`, which makes its own name `exe`.
        if self.is_own(pid) {
            return Some("cltop".to_owned());
        }
        Some(text::name(&fs::read(self.processes.get(&pid)?.directory.join("comm")).ok()?))
    }
}

impl Process {
    fn new(directory: PathBuf, now: Instant) -> Self {
        let is_child = Stat::read(&directory).is_some_and(|stat| stat.parent == std::process::id());
        let (libraries, drm_files) = Default::default();
        Self {
            directory,
            is_child,
            is_worker: false,
            libraries,
            drm_files,
            inspections: 0,
            due: now,
        }
    }

    fn inspect(&mut self, wanted: &Wanted, now: Instant) {
        self.due = now + Duration::from_secs(1 << self.inspections);
        self.inspections = MAX_DOUBLINGS.min(self.inspections + 1);
        self.libraries.clear();
        self.drm_files.clear();
        if !wanted.libraries.is_empty()
            && let Some(maps) = kernel_files::text(self.directory.join("maps"))
        {
            self.libraries
                .extend(wanted.libraries.iter().filter(|&library| maps.contains(library)));
        }
        if wanted.drm_files {
            for (descriptor, link) in kernel_files::numbered(self.directory.join("fd"), "") {
                if link.read_link().is_ok_and(|file| file.starts_with("/dev/dri")) {
                    self.drm_files.push(self.directory.join(format!("fdinfo/{descriptor}")));
                }
            }
        }
    }
}

fn thread_cpu_seconds() -> f64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0.0, |time| Duration::from(time).as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensors::fixture::Tree;

    fn looking_for_pocl(tree: &Tree) -> ProcessScan {
        let mut process_scan = ProcessScan::new(tree.path("proc"));
        process_scan.look_for(Wanted { libraries: vec!["/libpocl.so"], drm_files: false });
        process_scan
    }

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let tree = Tree::new();
        tree.process(7, "a) S 9 (\x1b", 3, 250);
        let stat = Stat::read(&tree.path("proc/7")).unwrap();
        assert_eq!((stat.parent, stat.cpu_seconds), (3, 2.5));
        let mut process_scan = looking_for_pocl(&tree);
        process_scan.update(Instant::now());
        assert_eq!(process_scan.name(7).unwrap(), "a) S 9 (?");
    }

    #[test]
    fn a_driver_that_is_loaded_late_is_found_at_the_next_inspection() {
        let (tree, start) = (Tree::new(), Instant::now());
        tree.process(7, "sim", 1, 0);
        let mut process_scan = looking_for_pocl(&tree);
        let mut libraries_at = |milliseconds| {
            process_scan.update(start + Duration::from_millis(milliseconds));
            process_scan.processes[&7].libraries.len()
        };
        assert_eq!([0, 1000].map(&mut libraries_at), [0, 0]);
        tree.write("proc/7/maps", "7f00-7f10 r-xp 0 08:01 5 /usr/lib/libpocl.so.2.10.0\n");
        assert_eq!([2000, 3000].map(&mut libraries_at), [0, 1]);
    }

    #[test]
    fn inspections_wait_while_the_budget_is_spent() {
        let (tree, start) = (Tree::new(), Instant::now());
        let mut process_scan = looking_for_pocl(&tree);
        process_scan.update(start);
        process_scan.savings_seconds = -10.0 * BUDGET;
        tree.process(7, "sim", 1, 0);
        let inspections = [5, 20].map(|seconds| {
            process_scan.update(start + Duration::from_secs(seconds));
            process_scan.processes[&7].inspections
        });
        assert_eq!(inspections, [0, 1]);
    }
}
