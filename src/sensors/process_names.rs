//! The name, command line and owner of each process that uses a device.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;

use nix::unistd::{Uid, User};

use crate::procfs::ProcDir;

use super::process_scan::ProcessScan;
use crate::model::{DeviceUser, text};

/// A command line can be megabytes long, and every reading would carry it.
const MAX_COMMAND_BYTES: usize = 1024;

#[derive(Default)]
pub struct ProcessNames {
    /// By pid: the processes of this reading, and those of the one before.
    current: BTreeMap<u32, Identity>,
    previous: BTreeMap<u32, Identity>,
    /// By uid. Looking one up may ask a directory server.
    accounts: BTreeMap<u32, String>,
}

struct Identity {
    name: String,
    command: Vec<String>,
    account: Option<String>,
}

impl ProcessNames {
    /// Forgets the processes that the last reading did not ask about.
    pub fn start_reading(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    /// Fills in all but the figures.
    pub fn describe(&mut self, user: &mut DeviceUser, process_scan: &mut ProcessScan) {
        let pid = user.pid;
        if !self.current.contains_key(&pid)
            && let Some(names) = self.read(pid, process_scan)
        {
            self.current.insert(pid, names);
        }
        if let Some(names) = self.current.get(&pid) {
            user.name = Some(names.name.clone());
            user.command = names.command.clone();
            user.user = names.account.clone();
            user.opencl = process_scan.libraries(pid).map(|libraries| libraries.opencl);
        }
        // A worker starts through `/proc/self/exe`, which makes its own name `exe`.
        if process_scan.is_own(pid) || user.is_cltop_worker() {
            user.name = Some("cltop".to_owned());
        }
    }

    fn read(&mut self, pid: u32, process_scan: &mut ProcessScan) -> Option<Identity> {
        let directory = process_scan.processes.get(&pid)?.directory.clone();
        let name = text::name(&fs::read(directory.path("comm")).ok()?);
        // A new name means an `exec`, or another process with the same pid.
        if let Some(known) = self.previous.remove(&pid).filter(|known| known.name == name) {
            return Some(known);
        }
        process_scan.inspect_now(pid);
        let account = directory
            .status()
            .ok()
            .and_then(|status| status.number("Uid"))
            .map(|uid| self.account(uid));
        Some(Identity { name, command: command(&directory), account })
    }

    fn account(&mut self, uid: u32) -> String {
        let look_up = || match User::from_uid(Uid::from_raw(uid)) {
            Ok(Some(user)) => text::name(user.name.as_bytes()),
            _ => uid.to_string(),
        };
        self.accounts.entry(uid).or_insert_with(look_up).clone()
    }
}

fn command(directory: &ProcDir) -> Vec<String> {
    let mut bytes = Vec::new();
    let _ = File::open(directory.path("cmdline"))
        .and_then(|file| file.take(MAX_COMMAND_BYTES as u64 + 1).read_to_end(&mut bytes));
    if bytes.len() > MAX_COMMAND_BYTES {
        bytes.truncate(MAX_COMMAND_BYTES);
        bytes.extend("…".bytes());
    }
    // A program that rewrites its title pads it with NULs.
    match String::from_utf8_lossy(&bytes).trim_end_matches('\0') {
        "" => Vec::new(),
        all => all.split('\0').map(text::line).collect(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::model::OpenClUse;
    use crate::sensors::fixture::FakeRoot;

    fn describe(names: &mut ProcessNames, root: &FakeRoot) -> DeviceUser {
        let mut process_scan = ProcessScan::new(root.path("proc"));
        process_scan.update(Instant::now());
        let mut user = DeviceUser { pid: 7, ..DeviceUser::default() };
        names.start_reading();
        names.describe(&mut user, &mut process_scan);
        user
    }

    #[test]
    fn a_process_is_described_again_after_an_exec() {
        let (root, mut names) = (FakeRoot::new(), ProcessNames::default());
        root.process(7, "a) S 9 (\x1b", 1, 0);
        root.write("proc/7/cmdline", "sh\0\0a\nb\x1b\0\0\0");
        root.write("proc/7/status", "Name:\tsh\nUid:\t0\t5\t5\t5\n");
        let user = describe(&mut names, &root);
        assert_eq!(user.name.unwrap(), "a) S 9 (?");
        assert_eq!(user.command, ["sh", "", "a b?"]);
        assert_eq!((user.user.as_deref(), user.opencl), (Some("root"), None));

        root.process(7, "sim", 1, 0);
        root.write("proc/7/cmdline", &format!("sim\0{}\0", "x".repeat(1 << 20)));
        root.write("proc/7/status", "Uid:\t3999999\t0\t0\t0\n");
        root.write("proc/7/maps", "7f00-7f10 r-xp 0 08:01 5 /usr/lib/libigdrcl.so\n");
        let user = describe(&mut names, &root);
        assert_eq!(user.command, ["sim", &format!("{}…", "x".repeat(MAX_COMMAND_BYTES - 4))]);
        assert_eq!((user.user.as_deref(), user.opencl), (Some("3999999"), Some(OpenClUse::Driver)));
    }
}
