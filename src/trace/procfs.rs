//! What `/proc` says of processes that are not cltop's own children.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::geteuid;

/// When a living process started, in clock ticks. With the pid, it tells processes apart.
pub fn start_time(pid: u32) -> Option<u64> {
    Stat::of(pid).filter(|stat| !stat.has_ended).map(|stat| stat.start)
}

/// How a process ended, until its parent reaps it.
pub fn zombie_status(pid: u32) -> Option<ExitStatus> {
    Stat::of(pid).filter(|stat| stat.has_ended)?.exit_code.map(ExitStatus::from_raw)
}

/// The stack that the C library gives a thread of the process by default. Once the process has
/// gone, cltop's own limit, which it inherited, stands in.
pub fn thread_stack_bytes(pid: u32) -> Option<u64> {
    /// glibc's choice on x86-64.
    const IF_UNLIMITED: u64 = 2 << 20;
    let limits = String::from_utf8_lossy(&read(pid, "limits")).into_owned();
    let limit = match limits.lines().find_map(|line| line.strip_prefix("Max stack size")) {
        Some(row) => row.split_whitespace().next()?.parse().unwrap_or(libc::RLIM_INFINITY),
        None => getrlimit(Resource::RLIMIT_STACK).ok()?.0,
    };
    Some(if limit == libc::RLIM_INFINITY { IF_UNLIMITED } else { limit })
}

struct Stat {
    start: u64,
    has_ended: bool,
    exit_code: Option<i32>,
    /// Its new program has no environment yet. Linux says the same of one that cltop may not read.
    may_be_in_exec: bool,
}

impl Stat {
    fn of(pid: u32) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&read(pid, "stat")))
    }

    fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc(5).
        let [state, flags, threads, start, wchan, env_end, exit_code] =
            [3, 9, 20, 22, 35, 51, 52].map(|number| fields.get(number - 3).copied());
        let without_memory = i64::from(libc::PF_KTHREAD | libc::PF_EXITING);
        let has_memory = flags?.parse::<i64>().ok()? & without_memory == 0;
        Some(Self {
            start: start?.parse().ok()?,
            // A process whose main thread has exited looks like a zombie while the others run.
            has_ended: matches!(state?, "Z" | "X") && matches!(threads?, "0" | "1"),
            // Both are 0 for a process that cltop may not read.
            exit_code: exit_code.filter(|_| wchan != Some("0")).and_then(|code| code.parse().ok()),
            may_be_in_exec: has_memory && env_end == Some("0"),
        })
    }
}

/// How many of this user's processes that started at `since` or later use `file`.
pub fn count_using(file: &Path, since: u64) -> usize {
    let is_recent = |&pid: &u32| start_time(pid).is_some_and(|start| start >= since);
    own_processes().filter(is_recent).filter(|&pid| uses(pid, file)).count()
}

/// Whether one of those processes uses `file`, or is in the middle of `exec` and does not show it.
pub fn is_any_using_or_in_exec(file: &Path, since: u64) -> bool {
    let is_in_exec = |pid, stat: &Stat| {
        stat.may_be_in_exec && fs::File::open(format!("/proc/{pid}/environ")).is_ok()
    };
    own_processes().any(|pid| {
        let stat = Stat::of(pid).filter(|stat| stat.start >= since);
        stat.is_some_and(|stat| is_in_exec(pid, &stat) || uses(pid, file))
    })
}

/// False only if none of those processes uses `file`, and none may have hidden that: by being in
/// the middle of `exec`, or by forking and ending during the search.
pub fn may_any_use(file: &Path, since: u64) -> bool {
    let may_use = |pid| {
        let environment = read(pid, "environ");
        environment.is_empty() || mentions(&environment, file) || mentions(&read(pid, "maps"), file)
    };
    let is_recent = |&pid: &u32| Stat::of(pid).is_none_or(|stat| stat.start >= since);
    own_processes().filter(is_recent).any(may_use)
}

/// Until the dynamic linker has run, and in a static program, only the environment names it.
fn uses(pid: u32, file: &Path) -> bool {
    ["environ", "maps"].into_iter().any(|name| mentions(&read(pid, name), file))
}

fn read(pid: u32, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn mentions(text: &[u8], file: &Path) -> bool {
    String::from_utf8_lossy(text).contains(&*file.to_string_lossy())
}

/// With those that end before their owner is known.
fn own_processes() -> impl Iterator<Item = u32> {
    (fs::read_dir("/proc").into_iter().flatten().flatten())
        .filter(|entry| entry.metadata().ok().is_none_or(|it| it.uid() == geteuid().as_raw()))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This process's `stat`, with an awkward name and some fields replaced.
    fn own_stat_with(changes: &[(usize, &str)]) -> Stat {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let mut fields: Vec<_> = stat.rsplit_once(')').unwrap().1.split_whitespace().collect();
        changes.iter().for_each(|&(number, value)| fields[number - 3] = value);
        Stat::parse(&format!("7 (a) Z (b) {}\n", fields.join(" "))).unwrap()
    }

    #[test]
    fn only_a_user_process_without_an_environment_may_be_in_exec() {
        assert!(!own_stat_with(&[]).may_be_in_exec);
        assert!(own_stat_with(&[(51, "0")]).may_be_in_exec);
        for flag in [libc::PF_KTHREAD, libc::PF_EXITING] {
            assert!(!own_stat_with(&[(51, "0"), (9, &flag.to_string())]).may_be_in_exec);
        }
    }
}
