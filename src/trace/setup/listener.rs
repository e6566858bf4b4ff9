//! Receives the shared memory that each traced process hands over.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::ExitStatus;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sockopt};
use rustc_hash::FxHashMap;

use super::exit_watch::ExitWatch;
use super::spare_regions::SpareRegions;
use crate::trace::records::mapped_region::MappedRegion;
use crate::wire::SOCKET_FILE;

/// Connections past this many wait in the socket, so that cltop keeps descriptors to spare.
const MAX_CONNECTIONS: usize = 128;

pub struct RegionListener {
    listener: UnixListener,
    /// Without them, confined processes go untraced.
    spare_regions: Option<SpareRegions>,
    /// Those that have connected and not yet sent.
    connections: Vec<UnixStream>,
    exit_watches: FxHashMap<u32, ExitWatch>,
    /// How many connections sent something other than a valid region.
    pub refused: u64,
}

impl RegionListener {
    pub fn start_in(directory: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind(directory.join(SOCKET_FILE))?;
        listener.set_nonblocking(true)?;
        let spare_regions = SpareRegions::offer(directory).ok();
        Ok(Self {
            listener,
            spare_regions,
            connections: Vec::new(),
            exit_watches: FxHashMap::default(),
            refused: 0,
        })
    }

    /// The pids and regions of the processes that have connected since the last call. It never
    /// blocks.
    pub fn new_regions(&mut self) -> Vec<(u32, MappedRegion)> {
        let mut new_regions = Vec::new();
        loop {
            let room = MAX_CONNECTIONS - self.connections.len();
            self.connections.extend(self.listener.incoming().take(room).map_while(Result::ok));
            let may_have_more = self.connections.len() == MAX_CONNECTIONS;
            self.connections.retain(|connection| {
                match receive(connection) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => return true,
                    Err(_) => self.refused += 1,
                    Ok((pid, region)) => {
                        self.exit_watches.insert(pid, ExitWatch::of_peer(connection));
                        new_regions.push((pid, region));
                    }
                }
                false
            });
            if !may_have_more || self.connections.len() == MAX_CONNECTIONS {
                break;
            }
        }
        // These come last, since a filter outlives `exec`, and a pid's latest region is its live one.
        for (pid, region) in self.spare_regions.iter_mut().flat_map(SpareRegions::newly_claimed) {
            match region {
                Ok(region) => {
                    self.exit_watches.insert(pid, ExitWatch::of_pid(pid));
                    new_regions.push((pid, region));
                }
                Err(_) => self.refused += 1,
            }
        }
        new_regions
    }

    /// How one of those processes ended, if Linux tells. Call it once, when the process has gone.
    pub fn take_status(&mut self, pid: u32) -> Option<ExitStatus> {
        self.exit_watches.remove(&pid)?.status(pid)
    }
}

fn receive(connection: &UnixStream) -> io::Result<(u32, MappedRegion)> {
    let (mut own_pid, mut control) = ([0; 4], nix::cmsg_space!(RawFd));
    let parts = &mut [IoSliceMut::new(&mut own_pid)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(connection.as_raw_fd(), parts, Some(&mut control), flags)?;
    let Some(ControlMessageOwned::ScmRights(descriptors)) = message.cmsgs()?.next() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
    let files: Vec<_> = descriptors
        .into_iter()
        .map(|descriptor| unsafe { File::from_raw_fd(descriptor) })
        .collect();
    // SO_PEERCRED is right across pid namespaces, but gVisor returns the caller's own pid.
    let peer = getsockopt(connection, sockopt::PeerCredentials)?.pid() as u32;
    let pid = if peer == std::process::id() { u32::from_ne_bytes(own_pid) } else { peer };
    Ok((pid, MappedRegion::new(files.first().ok_or(io::ErrorKind::InvalidData)?)?))
}
