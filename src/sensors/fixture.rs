//! A made-up `/sys` and `/proc` for tests.

use std::fmt::Display;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

pub struct FakeRoot(tempfile::TempDir);

impl FakeRoot {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::write(self.place(name), contents).unwrap();
    }

    /// Writes a file below `directory` for each `name=contents` line.
    pub fn write_all(&self, directory: &str, files: &str) {
        for (name, contents) in files.lines().filter_map(|line| line.trim().split_once('=')) {
            self.write(&format!("{directory}/{name}"), &format!("{contents}\n"));
        }
    }

    /// A DRM device. `chain` is the PCI addresses from the root port down. Returns its directory.
    pub fn card(&self, chain: &str, files: &str) -> String {
        let directory = format!("sys/devices/pci0000:00/{chain}");
        self.write_all(&directory, &format!("drm/card1/dev=226:1\n{files}"));
        let link = format!("sys/bus/pci/devices/{}", chain.rsplit('/').next().unwrap());
        symlink(self.path(&directory), self.place(&link)).unwrap();
        directory
    }

    pub fn process(&self, pid: impl Display, name: &str, parent: u32, user_ticks: u64) {
        let rest =
            format!("1 1 0 -1 4194304 90 0 0 0 {user_ticks} 0 0 0 20 0 1 0 500 8192000 25 0");
        self.write(&format!("proc/{pid}/stat"), &format!("1 ({name}) S {parent} {rest}\n"));
        self.write(&format!("proc/{pid}/comm"), &format!("{name}\n"));
    }

    pub fn drm_file(&self, pid: u32, descriptor: u32, fdinfo: &str) {
        let link = self.place(&format!("proc/{pid}/fd/{descriptor}"));
        if !link.is_symlink() {
            symlink("/dev/dri/renderD128", link).unwrap();
        }
        self.write(&format!("proc/{pid}/fdinfo/{descriptor}"), &format!("pos:\t0\n{fdinfo}"));
    }
}
