//! Opens the snapshots that a command names.

use std::path::PathBuf;

use super::status::WrongUsage;
use crate::analysis::merge::Merger;
use crate::formats::json;
use crate::model::Snapshot;

/// One file as it is, or several merged.
pub fn open(paths: &[PathBuf]) -> anyhow::Result<Snapshot> {
    if let [only] = paths {
        return json::load(only);
    }
    let mut merger = Merger::default();
    for path in paths {
        let snapshot = json::load(path)?;
        merger
            .add(&path.to_string_lossy(), snapshot)
            .map_err(|same| WrongUsage(same.to_string()))?;
    }
    Ok(merger.finish())
}
