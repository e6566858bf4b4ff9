//! What `/proc` says of processes that are not cltop's own children.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::geteuid;

/// When a living process started, in clock ticks. With the pid, it tells processes apart.
pub fn start_time(pid: u32) -> Option<u64> {
    started(pid).and_then(|(start, has_ended)| (!has_ended).then_some(start))
}

/// When a process started, and whether it has ended.
fn started(pid: u32) -> Option<(u64, bool)> {
    let stat = read(pid, "stat");
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, threads, start) = (fields.first()?, fields.get(17)?, fields.get(19)?);
    // A process whose main thread has exited looks like a zombie while the others run.
    let has_ended = matches!(*state, "Z" | "X") && matches!(*threads, "0" | "1");
    Some((start.parse().ok()?, has_ended))
}

/// How many of this user's processes that started at `since` or later have mapped `file`.
pub fn count_with_file_mapped(file: &Path, since: u64) -> usize {
    let is_recent = |&pid: &u32| start_time(pid).is_some_and(|start| start >= since);
    own_processes().filter(is_recent).filter(|&pid| mentions(&read(pid, "maps"), file)).count()
}

/// False only if none of those processes has `file` mapped or in its environment, and none may
/// have hidden that: by being in the middle of `exec`, or by forking and ending during the search.
pub fn may_any_use(file: &Path, since: u64) -> bool {
    let may_use = |pid| {
        let environment = read(pid, "environ");
        environment.is_empty() || mentions(&environment, file) || mentions(&read(pid, "maps"), file)
    };
    let mut recent = own_processes().filter(|&pid| started(pid).is_none_or(|it| it.0 >= since));
    recent.any(may_use)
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
