//! Finds Python packages that were installed outside `site-packages`, as `pip --target` does.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::site::is_in_package;
use crate::model::Frame;

/// For each directory seen, the entries that its installation records claim.
#[derive(Default)]
pub struct InstalledPackages(HashMap<PathBuf, HashSet<String>>);

impl InstalledPackages {
    pub fn package_of(&mut self, frame: &Frame) -> Option<String> {
        let path = frame.module.as_deref().or(frame.file.as_deref())?;
        if !path.starts_with('/') || is_in_package(path) {
            return None;
        }
        Path::new(path).ancestors().find_map(|entry| {
            let (directory, name) = (entry.parent()?, entry.file_name()?.to_str()?);
            let claimed =
                self.0.entry(directory.to_owned()).or_insert_with(|| claimed_in(directory));
            claimed.get(name).cloned()
        })
    }
}

/// Each line of a `.dist-info/RECORD` starts with the path of an installed file.
fn claimed_in(directory: &Path) -> HashSet<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let records =
        entries.filter(|path| path.extension().is_some_and(|extension| extension == "dist-info"));
    let mut names = HashSet::new();
    for record in records.filter_map(|path| fs::read_to_string(path.join("RECORD")).ok()) {
        names.extend(
            record.lines().filter_map(|line| line.split(['/', ',']).next()).map(Into::into),
        );
    }
    names
}
