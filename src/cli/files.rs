//! Opens the snapshots that a command names.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use super::status::WrongUsage;
use crate::analysis::merge::Merger;
use crate::formats::json;
use crate::model::Snapshot;

/// Parsing is nearly all of a merge's time. Each reader holds one file in memory.
const MOST_READERS: usize = 4;

/// One file as it is, or several merged.
pub fn open(paths: &[PathBuf]) -> anyhow::Result<Snapshot> {
    if let [only] = paths {
        return json::load(only);
    }
    let mut merger = Merger::default();
    let readers = thread::available_parallelism().map_or(1, usize::from).min(MOST_READERS);
    thread::scope(|scope| {
        // Each reader takes every n-th file and waits with it, so they are merged in the given order.
        let start_reader = |first: usize| {
            let (hand_over, loaded) = mpsc::sync_channel(0);
            let mut files = paths.iter().skip(first).step_by(readers);
            scope.spawn(move || files.all(|path| hand_over.send(json::load(path)).is_ok()));
            loaded
        };
        let readers: Vec<_> = (0..readers).map(start_reader).collect();
        for (path, reader) in paths.iter().zip(readers.iter().cycle()) {
            merger
                .add(&path.to_string_lossy(), reader.recv()??)
                .map_err(|same| WrongUsage(same.to_string()))?;
        }
        Ok(merger.finish())
    })
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
