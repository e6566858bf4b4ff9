//! Learns how a process ended that is not cltop's own child.

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{getsockopt, sockopt};

use crate::procfs::ProcDir;

/// From Linux 6.15, a pidfd keeps the status after the parent has reaped the process.
pub struct ExitWatch(Option<OwnedFd>);

impl ExitWatch {
    /// For the process that connected, even if it has ended since.
    pub fn of_peer(connection: &UnixStream) -> Self {
        Self::new(getsockopt(connection, sockopt::PeerPidfd).ok())
    }

    pub fn of_pid(pid: u32) -> Self {
        // SAFETY: the call takes no pointer, and the new descriptor gets one owner.
        Self::new(unsafe {
            let pidfd = libc::syscall(libc::SYS_pidfd_open, pid, 0) as RawFd;
            (pidfd >= 0).then(|| OwnedFd::from_raw_fd(pidfd))
        })
    }

    /// Half of the descriptors are left for the processes that have yet to connect.
    fn new(pidfd: Option<OwnedFd>) -> Self {
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
        Self(pidfd.filter(|pidfd| (pidfd.as_raw_fd() as u64) < limit / 2))
    }

    /// Call it once the process has ended.
    pub fn status(self, pid: u32) -> Option<ExitStatus> {
        // In this order, since the parent may reap it at any moment.
        let unreaped =
            ProcDir::of(pid).stat().and_then(|stat| stat.wait_status).map(ExitStatus::from_raw);
        match self.info() {
            Some(info) if info.mask & u64::from(libc::PIDFD_INFO_EXIT) != 0 => {
                Some(ExitStatus::from_raw(info.exit_code))
            }
            Some(_) => unreaped,
            // Here a status is known only by luck. Equal runs that call `_exit` must not differ by that.
            None => unreaped.filter(|status| status.signal().is_some()),
        }
    }

    fn info(&self) -> Option<libc::pidfd_info> {
        // SAFETY: zeros are a valid `pidfd_info`, and the request's number holds that type's size.
        unsafe {
            let mut info = MaybeUninit::<libc::pidfd_info>::zeroed().assume_init();
            info.mask = libc::PIDFD_INFO_EXIT.into();
            let pidfd = self.0.as_ref()?.as_raw_fd();
            (libc::ioctl(pidfd, libc::PIDFD_GET_INFO, &raw mut info) == 0).then_some(info)
        }
    }
}
