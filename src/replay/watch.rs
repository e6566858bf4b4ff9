//! Notices that files were saved. It polls their metadata, which also works on network file
//! systems and with editors that replace the file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The inode, the size and the time of the last change. `None` while the file is missing.
type Version = Option<[i64; 4]>;

#[derive(Default)]
pub struct Watcher {
    paths: Vec<PathBuf>,
    /// As of the last save that was reported.
    reported: Vec<Version>,
    polled: Vec<Version>,
}

impl Watcher {
    /// A file that is already watched keeps any save that has not been reported.
    pub fn add(&mut self, path: &Path) {
        if !self.paths.iter().any(|known| known == path) {
            self.paths.push(path.to_owned());
            self.reported.push(version(path));
        }
    }

    /// A save counts once nothing has changed for one poll, so that half a file is not built.
    pub fn poll(&mut self) -> bool {
        let now: Vec<_> = self.paths.iter().map(|path| version(path)).collect();
        let is_settled = std::mem::replace(&mut self.polled, now.clone()) == now;
        let is_saved = now.iter().zip(&self.reported).any(|(now, old)| now.is_some() && now != old);
        if is_settled && is_saved {
            self.reported = now;
        }
        is_settled && is_saved
    }
}

fn version(path: &Path) -> Version {
    let file = path.metadata().ok()?;
    Some([file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()])
}
