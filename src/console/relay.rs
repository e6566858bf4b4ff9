//! The process that copies the program's terminal to a file. It ends when the program does.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{OutputFlags, SetArg, tcgetattr, tcsetattr};

/// Returns the relay, which reports lost output on its standard error, and the program's terminal.
pub(super) fn start(log: &File) -> io::Result<(Child, OwnedFd)> {
    // `openpty` would leave both ends open in every child.
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let mut options = File::options();
    let terminal = options.write(true).custom_flags(libc::O_NOCTTY).open(ptsname_r(&master)?)?;
    let mut modes = tcgetattr(&terminal)?;
    modes.output_flags.remove(OutputFlags::OPOST);
    tcsetattr(&terminal, SetArg::TCSANOW, &modes)?;

    let mut relay = Command::new("/proc/self/exe");
    relay.arg0("cltop").arg("relay").stdin(OwnedFd::from(master));
    // Signals from the user's terminal go to cltop's group, and must not reach the relay.
    relay.stdout(log.try_clone()?).stderr(Stdio::piped()).process_group(0);
    Ok((relay.spawn()?, terminal.into()))
}

/// Keeps reading when the disk is full, or the program would block.
pub fn run() -> io::Result<()> {
    let mut log = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (mut chunk, mut has_reported) = (vec![0; 1 << 16], false);
    // Reading the master fails with EIO once the last writer has closed the terminal.
    while let Ok(length @ 1..) = io::stdin().read(&mut chunk) {
        if let Err(error) = log.write_all(&chunk[..length])
            && !std::mem::replace(&mut has_reported, true)
        {
            let _ = writeln!(io::stderr(), "part of the program's output is lost: {error}");
        }
    }
    Ok(())
}
