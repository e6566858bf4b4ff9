//! The process that is attached to, as `/proc` shows it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use bytemuck::Pod;
use nix::unistd::{Uid, User, geteuid};

use super::Refusal;
use crate::procfs::ProcDir;

const CAP_SYS_PTRACE: u32 = 19;

pub struct Target {
    pub pid: u32,
    pub proc: ProcDir,
    /// It stays with this address space, whatever becomes of the pid.
    memory: File,
}

impl Target {
    /// Makes the checks that need no ptrace, and keeps other cltops away until it is dropped.
    pub fn open(pid: u32) -> Result<Self, Refusal> {
        let proc = ProcDir::of(pid);
        let status = proc.status().map_err(|_| Refusal::NoProcess)?;
        if let Some(process) = status.number("Tgid").filter(|&process| process != pid) {
            return Err(Refusal::Thread(process));
        }
        match status.field("State").chars().next() {
            Some('Z') if status.number("Threads") > Some(1) => {
                return Err(Refusal::MainThreadEnded);
            }
            Some('Z' | 'X') => return Err(Refusal::Ended),
            Some('T') => return Err(Refusal::Stopped(pid)),
            _ => {}
        }
        let opened = File::options().read(true).write(true).open(proc.path("mem"));
        let memory = opened.map_err(|error| denial(pid, error))?;
        if let Err(TryLockError::WouldBlock) = memory.try_lock() {
            return Err(Refusal::AlreadyAttached);
        }

        let tracer_of = |thread| {
            proc.thread(thread).status().ok()?.number("TracerPid").filter(|&tracer| tracer != 0)
        };
        match proc.thread_ids()?.into_iter().find_map(tracer_of) {
            Some(tracer) => {
                let name = ProcDir::of(tracer).status().unwrap_or_default();
                Err(Refusal::Debugger(format!("{}, pid {tracer}", name.field("Name"))))
            }
            None => Ok(Self { pid, proc, memory }),
        }
    }

    /// False once the process has ended or called `exec`.
    pub fn has_memory(&self) -> bool {
        // A bad address is an error, and only an address space that is gone reads as empty.
        !matches!(self.memory.read_at(&mut [0], 0), Ok(0))
    }

    pub fn read<T: Pod>(&self, address: u64) -> io::Result<T> {
        let mut value = T::zeroed();
        self.read_into(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.memory.read_exact_at(bytes, address)
    }

    /// At most `limit` bytes of a C string.
    pub fn read_text(&self, address: u64, limit: usize) -> Vec<u8> {
        let mut text = vec![0; limit];
        let _ = self.memory.read_at(&mut text, address);
        text.into_iter().take_while(|&byte| byte != 0).collect()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }
}

/// Finds out why the kernel has refused access to a process.
pub fn denial(pid: u32, error: io::Error) -> Refusal {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return error.into();
    }
    let [own, theirs] =
        [ProcDir::of("self"), ProcDir::of(pid)].map(|process| process.status().unwrap_or_default());
    let capabilities = u64::from_str_radix(own.field("CapEff"), 16).unwrap_or(0);
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let user = geteuid().as_raw();
    Access {
        scope: scope.trim().parse().unwrap_or(0),
        is_privileged: capabilities >> CAP_SYS_PTRACE & 1 == 1,
        other_user: theirs.number("Uid").filter(|&owner| owner != user),
        // The kernel gives root the files of a process that is not dumpable.
        is_dumpable: fs::metadata(ProcDir::of(pid).path("mem"))
            .is_ok_and(|file| file.uid() == user),
    }
    .refusal()
}

/// What the kernel's ptrace check goes by.
#[derive(Clone, Copy)]
struct Access {
    scope: u8,
    is_privileged: bool,
    other_user: Option<u32>,
    is_dumpable: bool,
}

impl Access {
    fn refusal(self) -> Refusal {
        match self {
            Self { scope: 3, .. } => Refusal::PtraceDisabled,
            Self { is_privileged: true, .. } => Refusal::PtraceForbidden,
            Self { other_user: Some(uid), .. } => {
                let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
                Refusal::OtherUser(user.map_or_else(|| format!("uid {uid}"), |user| user.name))
            }
            Self { is_dumpable: false, .. } => Refusal::NotDumpable,
            Self { scope: 2, .. } => Refusal::RootOnly,
            Self { scope: 1, .. } => Refusal::ParentsOnly,
            _ => Refusal::PtraceForbidden,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_names_the_cause_whose_fix_is_enough() {
        let plain = Access { scope: 0, is_privileged: false, other_user: None, is_dumpable: true };
        for (access, words) in [
            (Access { scope: 1, ..plain }, "ptrace_scope=0"),
            (Access { scope: 2, ..plain }, "only root"),
            (Access { scope: 3, is_privileged: true, ..plain }, "until the next boot"),
            (Access { scope: 1, other_user: Some(0), ..plain }, "another user (root)"),
            (Access { scope: 1, is_dumpable: false, ..plain }, "not dumpable"),
            (Access { scope: 1, is_privileged: true, ..plain }, "security module"),
            (plain, "SYS_PTRACE"),
        ] {
            let message = access.refusal().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
