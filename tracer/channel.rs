//! This process's shared memory: making it, handing it to cltop, and writing records.

use std::ffi::{c_int, c_void};
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use crate::lock::{Guard, SpinLock, try_lock};
use crate::system;
use crate::wire::{self, Encode, Priority, Region, RingWriter};

const MFD_CLOEXEC_AND_SEALING: u32 = 1 | 2;
const F_ADD_SEALS: c_int = 1033;
const F_SEAL_SHRINK_AND_GROW: c_int = 2 | 4;
const PROT_READ_WRITE: c_int = 1 | 2;
const MAP_SHARED: c_int = 1;
const AF_UNIX: c_int = 1;
const SOCK_STREAM_NONBLOCK_CLOEXEC: c_int = 1 | 0o4000 | 0o2_000_000;
const SOL_SOCKET: c_int = 1;
const SCM_RIGHTS: c_int = 1;
const MSG_NOSIGNAL: c_int = 0x4000;

pub struct Channel {
    pub region: &'static Region,
    writer: SpinLock<RingWriter>,
}

impl Channel {
    /// The file is in no file system, so it needs no room in one and leaves nothing behind. Its
    /// seals let cltop map it without fear of truncation.
    pub fn create() -> Option<(Self, File)> {
        let size = size_of::<Region>();
        if system::file_size_limit() < size as u64 {
            return None;
        }
        // SAFETY: the calls get valid pointers, and the new descriptor gets one owner. The mapping
        // is never removed, and zeros are a valid `Region`.
        let (region, file) = unsafe {
            let descriptor = system::memfd_create(c"cltop".as_ptr(), MFD_CLOEXEC_AND_SEALING);
            let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
            file.set_len(size as u64).ok()?;
            system::fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK_AND_GROW);
            let address = system::mmap(0, size, PROT_READ_WRITE, MAP_SHARED, descriptor, 0);
            ((address != -1).then(|| &*(address as *const Region))?, file)
        };
        region.magic.store(wire::MAGIC, Relaxed);
        Some((Self { region, writer: SpinLock::default() }, file))
    }

    /// Writes a record, or counts it as lost.
    pub fn send<R: Encode>(&self, record: R) {
        let (ring, room) = (&self.region.ring, R::PRIORITY.eighths());
        let push =
            |mut writer: Guard<RingWriter>| writer.push(ring, room, |out| record.encode(out));
        match (try_lock(&self.writer).is_some_and(push), R::PRIORITY) {
            (true, _) => {}
            (false, Priority::Memory) => self.count_memory_loss(),
            (false, _) => self.count_loss(),
        }
    }

    /// For a loss that may have been an allocation or a release.
    pub fn count_memory_loss(&self) {
        self.count_loss();
        self.region.dropped_memory_records.fetch_add(1, Relaxed);
    }

    pub fn count_loss(&self) {
        self.region.dropped_records.fetch_add(1, Relaxed);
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
pub fn hand_over(file: &File, directory: &Path) -> Option<()> {
    let path = directory.join(wire::SOCKET_FILE);
    let path = path.as_os_str().as_bytes();
    let mut address = SocketAddress { family: AF_UNIX as u16, path: [0; _] };
    address.path.get_mut(..path.len())?.copy_from_slice(path);
    let rights = ControlMessage {
        length: std::mem::offset_of!(ControlMessage, descriptor) + size_of::<c_int>(),
        level: SOL_SOCKET,
        kind: SCM_RIGHTS,
        descriptor: file.as_raw_fd(),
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
