//! Opens the snapshots that a command names.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use super::status::UsageError;
use crate::analysis::merge::Merger;
use crate::formats::json;
use crate::model::Snapshot;

/// Parsing is nearly all of a merge's time. Each reader holds one file in memory.
const MAX_READERS: usize = 4;

/// One file as it is, or several merged.
pub fn open(paths: &[PathBuf]) -> anyhow::Result<Snapshot> {
    if let [only] = paths {
        return json::load(only);
    }
    let mut merger = Merger::default();
    let readers = thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS);
    thread::scope(|scope| {
        // Each reader takes every n-th file and blocks until it is received, which keeps the order.
        let start_reader = |first: usize| {
            let (sender, loaded) = mpsc::sync_channel(0);
            let mut files = paths.iter().skip(first).step_by(readers);
            scope.spawn(move || files.all(|path| sender.send(json::load(path)).is_ok()));
            loaded
        };
        let readers: Vec<_> = (0..readers).map(start_reader).collect();
        for (path, reader) in paths.iter().zip(readers.iter().cycle()) {
            merger
                .add(&path.to_string_lossy(), reader.recv()??)
                .map_err(|duplicate| UsageError(duplicate.to_string()))?;
        }
        Ok(merger.finish())
    })
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
