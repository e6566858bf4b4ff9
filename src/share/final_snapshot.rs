//! A memory file for a run's final snapshot, which each viewer gets as it connects.
//!
//! A socket holds only part of a snapshot, so the run would have to wait for a slow or suspended
//! viewer. The file outlives the run.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

pub struct FinalSnapshot(File);

impl FinalSnapshot {
    pub fn create() -> io::Result<Self> {
        Ok(Self(memfd_create("cltop-final", MFdFlags::MFD_CLOEXEC)?.into()))
    }

    /// Call it before anything else is sent. The byte that carries the file is white space to JSON.
    pub fn send_to(&self, stream: &UnixStream) -> io::Result<()> {
        let (byte, files) = ([IoSlice::new(b" ")], [self.0.as_raw_fd()]);
        let rights = [ControlMessage::ScmRights(&files)];
        sendmsg::<()>(stream.as_raw_fd(), &byte, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
        Ok(())
    }

    /// Takes the stream's first byte, which carries the file.
    pub fn receive_from(stream: &UnixStream) -> Option<Self> {
        let (mut byte, mut control) = ([0], nix::cmsg_space!(RawFd));
        let descriptor = loop {
            let (parts, flags) = (&mut [IoSliceMut::new(&mut byte)], MsgFlags::MSG_CMSG_CLOEXEC);
            let message = match recvmsg::<()>(stream.as_raw_fd(), parts, Some(&mut control), flags)
            {
                Err(Errno::EINTR) => continue,
                message => message.ok()?,
            };
            break match message.cmsgs().ok().and_then(|mut all| all.next()) {
                Some(ControlMessageOwned::ScmRights(all)) => all.first().copied(),
                _ => None,
            };
        };

        // SAFETY: the kernel has just made the descriptor, and nothing else owns it.
        descriptor.map(|descriptor| Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    pub fn write(&self, line: &[u8]) -> io::Result<()> {
        // A write past this limit would kill cltop.
        match line.len() as u64 <= getrlimit(Resource::RLIMIT_FSIZE)?.0 {
            true => (&self.0).write_all(line),
            false => Err(io::ErrorKind::FileTooLarge.into()),
        }
    }

    /// `None` unless the run wrote all of its line. Viewers share the file's position.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut line = vec![0; self.0.metadata().ok()?.len() as usize];
        self.0.read_exact_at(&mut line, 0).ok()?;
        line.ends_with(b"\n").then_some(line)
    }
}
