//! Gives cltop this process's shared memory.

use std::ffi::{c_int, c_void};
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::channel::{self, Channel};
use super::system;
use crate::wire;
use crate::wire::seccomp::{Claims, OFFER_FILE, Offer, ThreadStatus, region_offset};

const AF_UNIX: c_int = 1;
const SOCK_STREAM_NONBLOCK_CLOEXEC: c_int = 1 | 0o4000 | 0o2_000_000;
const SOL_SOCKET: c_int = 1;
const SCM_RIGHTS: c_int = 1;
const MSG_NOSIGNAL: c_int = 0x4000;
const O_NOCTTY_NONBLOCK: c_int = 0o400 | 0o4000;

pub enum Handover {
    OverSocket(File),
    /// The process's id goes where cltop looks for it.
    ByClaim(&'static AtomicU32, u32),
}

impl Handover {
    /// A channel, and the way for it to reach cltop that this thread's seccomp filters leave open.
    pub fn prepare(directory: &Path) -> Option<(Channel, Self)> {
        if let Some(status) =
            ThreadStatus::read(system::read_file).filter(|status| status.filters > 0)
        {
            let offer = Offer::decode(&system::read_file(&directory.join(OFFER_FILE))?)?;
            if status.filters > offer.filters {
                return Self::claim(offer, status.pid);
            }
        }
        Channel::create().map(|(channel, file)| (channel, Self::OverSocket(file)))
    }

    fn claim(offer: Offer, pid: u32) -> Option<(Channel, Self)> {
        let path = format!("/proc/{}/fd/{}", offer.pid, offer.descriptor);
        let mut options = OpenOptions::new();
        let file =
            options.read(true).write(true).custom_flags(O_NOCTTY_NONBLOCK).open(path).ok()?;
        let (inode, size) = system::inode_and_size(&file)?;
        let has_room_for = |regions| inode == offer.inode && region_offset(regions) as u64 <= size;
        has_room_for(0).then_some(())?;
        // SAFETY: it is cltop's sealed file, and each part is within its size.
        unsafe {
            let claims: &Claims = channel::map_shared(&file, 0)?;
            let index = claims.count.fetch_add(1, Relaxed) as usize;
            let entry = claims.pids.get(index).filter(|_| has_room_for(index + 1))?;
            Some((Channel::within(&file, region_offset(index))?, Self::ByClaim(entry, pid)))
        }
    }

    pub fn finish(self, directory: &Path) -> Option<()> {
        match self {
            Self::OverSocket(file) => send(&file, directory),
            Self::ByClaim(entry, pid) => {
                entry.store(pid, Release);
                Some(())
            }
        }
    }
}

#[repr(C)]
struct SocketAddress {
    family: u16,
    path: [u8; 108],
}

/// A `cmsghdr` with one descriptor.
#[repr(C)]
struct ControlMessage {
    length: usize,
    level: c_int,
    kind: c_int,
    descriptor: c_int,
    /// The kernel copies these bytes too, so valgrind wants them set.
    padding: c_int,
}

/// A `msghdr`.
#[repr(C)]
struct Message {
    name: *const c_void,
    name_length: u32,
    parts: *const [usize; 2],
    part_count: usize,
    control: *const ControlMessage,
    control_length: usize,
    flags: c_int,
}

/// Leaves the file in cltop's socket without waiting. It stays there if this process dies first.
fn send(file: &File, directory: &Path) -> Option<()> {
    let path = directory.join(wire::SOCKET_FILE);
    let path = path.as_os_str().as_bytes();
    let mut address = SocketAddress { family: AF_UNIX as u16, path: [0; _] };
    address.path.get_mut(..path.len())?.copy_from_slice(path);
    let rights = ControlMessage {
        length: std::mem::offset_of!(ControlMessage, descriptor) + size_of::<c_int>(),
        level: SOL_SOCKET,
        kind: SCM_RIGHTS,
        descriptor: file.as_raw_fd(),
        padding: 0,
    };
    let pid = std::process::id();
    let payload = [&raw const pid as usize, size_of_val(&pid)];
    let message = Message {
        name: ptr::null(),
        name_length: 0,
        parts: &payload,
        part_count: 1,
        control: &rights,
        control_length: size_of::<ControlMessage>(),
        flags: 0,
    };
    let socket = system::socket(AF_UNIX, SOCK_STREAM_NONBLOCK_CLOEXEC, 0);
    // SAFETY: the new descriptor gets one owner. The structures have the C library's layouts, and
    // outlive the calls.
    let was_sent = unsafe {
        let _owner = (socket >= 0).then(|| OwnedFd::from_raw_fd(socket))?;
        system::connect(socket, (&raw const address).cast(), size_of_val(&address) as u32) == 0
            && system::sendmsg(socket, (&raw const message).cast(), MSG_NOSIGNAL) > 0
    };
    was_sent.then_some(())
}

/// Lets cltop know that a process goes untraced.
pub fn report_miss(directory: &Path) {
    let file = OpenOptions::new().append(true).open(directory.join(wire::MISSED_FILE));
    let _ = file.and_then(|mut file| file.write_all(b"."));
}
