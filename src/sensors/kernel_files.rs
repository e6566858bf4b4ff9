//! Reads sysfs and procfs, where any file may be absent, forbidden or gone the next moment.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.trim().parse().ok()
}

/// The entries that are called `prefix` and a number, with that number.
pub fn numbered(directory: impl AsRef<Path>, prefix: &str) -> Vec<(u32, PathBuf)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut numbered: Vec<(u32, PathBuf)> = entries
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, entry.path()))
        })
        .collect();
    numbered.sort_unstable_by_key(|&(number, _)| number);
    numbered
}
