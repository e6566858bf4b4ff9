//! What `/proc` says of processes that are not cltop's own children.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::geteuid;

/// When a living process started, in clock ticks. With the pid, it tells processes apart.
pub fn start_time(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, threads, start) = (fields.first()?, fields.get(17)?, fields.get(19)?);
    // A process whose main thread has exited looks like a zombie while the others run.
    let has_ended = matches!(*state, "Z" | "X") && matches!(*threads, "0" | "1");
    start.parse().ok().filter(|_| !has_ended)
}

/// How many of this user's processes that started at `since` or later have mapped `file`.
pub fn count_with_file_mapped(file: &Path, since: u64) -> usize {
    let file = file.to_string_lossy();
    let has_mapped = |pid: &u32| {
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        String::from_utf8_lossy(&maps).contains(&*file)
    };
    (fs::read_dir("/proc").into_iter().flatten().flatten())
        .filter(|entry| entry.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw()))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| start_time(pid).is_some_and(|start| start >= since))
        .filter(has_mapped)
        .count()
}
