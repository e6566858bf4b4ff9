//! Where the sockets are, and who may use them.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;

/// Without a usable `XDG_RUNTIME_DIR` it is under `/tmp`, not `TMPDIR`, which differs between a
/// batch job and the shell that watches it.
pub fn for_current_user() -> PathBuf {
    match xdg::BaseDirectories::new().get_runtime_directory() {
        Ok(runtime) if is_private(runtime) => runtime.join("cltop"),
        _ => PathBuf::from(format!("/tmp/cltop-{}", geteuid())),
    }
}

pub fn create(directory: &Path) -> anyhow::Result<()> {
    let name = directory.display();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .with_context(|| format!("cannot create {name}"))?;
    ensure!(is_private(directory), "{name} belongs to, or is open to, another user");
    Ok(())
}

pub fn is_private(directory: &Path) -> bool {
    fs::symlink_metadata(directory).is_ok_and(|file| {
        file.is_dir() && file.uid() == geteuid().as_raw() && file.mode() & 0o077 == 0
    })
}

/// A directory's mode does not keep root out, and root's programs are not this user's.
pub fn peer_is_current_user(stream: &UnixStream) -> bool {
    getsockopt(stream, PeerCredentials).is_ok_and(|peer| peer.uid() == geteuid().as_raw())
}

/// The sockets of running cltops, and of killed ones.
pub fn sockets(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = is_private(directory).then(|| fs::read_dir(directory).ok()).flatten();
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "sock"))
}

/// Connects, or removes the socket if it is stale.
pub fn connect(socket: &Path) -> Option<UnixStream> {
    match UnixStream::connect(socket) {
        Ok(stream) => Some(stream).filter(peer_is_current_user),
        Err(error) => {
            if error.kind() == std::io::ErrorKind::ConnectionRefused {
                // Another cltop may have been first to remove it.
                let _ = fs::remove_file(socket);
            }
            None
        }
    }
}
