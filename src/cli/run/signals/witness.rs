//! A process that tells cltop of each signal that it gets. A signal does not say who else it was
//! sent to, but a witness gets it too if it was sent to the witness's group or to the whole job.
//!
//! The witness writes a byte for each signal, its number. cltop may write a higher byte, which the
//! witness repeats once it has reported all that it got before. It may also write [`WATCH`] and a
//! pid: a stopped cltop cannot see its program go on, so the witness then continues cltop.

use std::ffi::{CStr, OsStr, OsString, c_int};
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{MsgFlags, recv, send};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getppid, setpgid};

use super::audience::{Audience, Sighting};
use crate::procfs::ProcDir;

const NAME: &CStr = c"signal-witness";
const FIRST_QUESTION: u8 = 0x80;
const WATCH: u8 = 0;
const WATCH_INTERVAL_MS: u8 = 100;
/// Only a frozen witness takes this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Ends and reaps the witness when dropped.
pub struct WitnessProcess(Child);

impl Drop for WitnessProcess {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Witness {
    audience: Audience,
    pid: Pid,
    socket: UnixStream,
    question: u8,
    has_ended: bool,
}

/// The command for a witness of `program`. It inherits the caller's blocked signals.
///
/// Whatever picks processes to signal should pick a witness just if it picks the program. So the
/// witness has the program's words in its command line, for `pkill -f PROGRAM`. For `pkill cltop`
/// and `pidof cltop` it has neither cltop's name nor its executable: the dynamic linker runs it.
pub fn command(program: &[OsString]) -> io::Result<Command> {
    let mut command = Command::new(dynamic_linker()?);
    command.arg0(OsStr::from_bytes(NAME.to_bytes()));
    command.args(["/proc/self/fd/1", "witness", "--"]).args(program);
    command.stdout(File::open("/proc/self/exe")?).stderr(Stdio::null());
    Ok(command)
}

fn dynamic_linker() -> io::Result<&'static OsStr> {
    let mut library = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` follows no address. If it succeeds, the name is that of the dynamic linker,
    // which is never unloaded.
    unsafe {
        match libc::dladdr(libc::getauxval(libc::AT_BASE) as _, library.as_mut_ptr()) {
            0 => Err(io::Error::other("cannot find the dynamic linker")),
            _ => Ok(OsStr::from_bytes(CStr::from_ptr(library.assume_init().dli_fname).to_bytes())),
        }
    }
}

impl Witness {
    pub fn start(mut command: Command, audience: Audience) -> io::Result<(Self, WitnessProcess)> {
        let (socket, its_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let child = command.stdin(OwnedFd::from(its_end)).spawn()?;
        let pid = Pid::from_raw(child.id() as i32);
        let witness = Self { audience, pid, socket, question: FIRST_QUESTION, has_ended: false };
        Ok((witness, WitnessProcess(child)))
    }

    /// Discards what the witness saw before `program` existed, since the program missed that.
    pub fn forget_until_start_of(&self, program: &mut Command) -> io::Result<()> {
        let (socket, question) = (self.socket.try_clone()?, self.question);
        // SAFETY: between fork and exec, this makes system calls and allocates nothing.
        unsafe {
            program.pre_exec(move || {
                ask(&socket, question, |_| ());
                Ok(())
            })
        };
        Ok(())
    }

    /// Has it send cltop SIGCONT once `program` is no longer stopped. `None` takes that back.
    pub fn watch(&self, program: Option<Pid>) {
        let message = [&[WATCH][..], &program.map_or(0, Pid::as_raw).to_ne_bytes()].concat();
        let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
        let _ = send(self.socket.as_raw_fd(), &message, flags);
    }

    pub fn has_pid(&self, pid: u32) -> bool {
        self.pid.as_raw() as u32 == pid
    }

    /// What to poll for sightings.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        (!self.has_ended).then(|| self.socket.as_fd())
    }

    /// The sightings that it has reported.
    pub fn reported(&mut self) -> Vec<Sighting> {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 256]);
        loop {
            match recv(self.socket.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) {
                Ok(count @ 1..) => bytes.extend(&buffer[..count]),
                Err(Errno::EAGAIN) => break,
                _ => {
                    self.has_ended = true;
                    break;
                }
            }
        }
        self.sightings(bytes)
    }

    /// Like [`Self::reported`], but waits until it has reported all that it has got.
    pub fn catch_up(&mut self) -> Vec<Sighting> {
        if stop_signal(self.pid).is_some() {
            let _ = kill(self.pid, Signal::SIGCONT);
        }
        self.question = self.question.wrapping_add(1) | FIRST_QUESTION;
        let mut bytes = Vec::new();
        ask(&self.socket, self.question, |byte| bytes.push(byte));
        self.sightings(bytes)
    }

    fn sightings(&self, bytes: Vec<u8>) -> Vec<Sighting> {
        if !bytes.is_empty() {
            // Linux signals a whole group under a lock that `setpgid` waits for, so afterwards cltop
            // has its own copy. The call itself is refused, since the witness has called `exec`.
            let _ = setpgid(self.pid, self.pid);
        }
        let signals = bytes.into_iter().filter(|&byte| byte < FIRST_QUESTION).map(c_int::from);
        signals.map(|signal| Sighting { signal, audience: self.audience }).collect()
    }
}

/// The signal that has stopped a child, while it is stopped.
pub fn stop_signal(child: Pid) -> Option<Signal> {
    let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    match waitid(Id::Pid(child), flags) {
        Ok(WaitStatus::Stopped(_, signal)) => Some(signal),
        _ => None,
    }
}

/// For a process that is not a child. Its first thread may have ended, so any thread counts.
fn has_stopped_thread(pid: i32) -> bool {
    ProcDir::of(pid).threads().any(|thread| thread.stat().is_some_and(|stat| stat.is_stopped))
}

/// Passes on the bytes that come before the answer.
fn ask(mut socket: &UnixStream, question: u8, mut on_byte: impl FnMut(u8)) {
    let mut byte = [question];
    if send(socket.as_raw_fd(), &byte, MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT).is_ok() {
        while socket.read_exact(&mut byte).is_ok() && byte[0] != question {
            on_byte(byte[0]);
        }
    }
}

/// The witness's own side. It ends when cltop does.
pub fn serve() -> io::Result<()> {
    prctl::set_name(NAME)?;
    SigSet::all().thread_block()?;
    let signals = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)?;
    let socket = io::stdin();
    let report = |byte: u8| send(socket.as_raw_fd(), &[byte], MsgFlags::MSG_NOSIGNAL);
    let (cltop, mut watched) = (getppid(), None);
    loop {
        let mut ready =
            [socket.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let timeout = PollTimeout::from(watched.map(|_| WATCH_INTERVAL_MS));
        let is_idle = poll(&mut ready, timeout)? == 0;
        if is_idle && watched.take_if(|&mut pid| !has_stopped_thread(pid)).is_some() {
            kill(cltop, Signal::SIGCONT)?;
        }
        let mut question = [0];
        let is_asked = match recv(socket.as_raw_fd(), &mut question, MsgFlags::MSG_DONTWAIT) {
            Ok(0) => return Ok(()),
            Err(Errno::EAGAIN) => false,
            received => received? > 0,
        };
        while let Some(signal) = signals.read_signal()? {
            if signal.ssi_pid != cltop.as_raw() as u32 {
                report(signal.ssi_signo as u8)?;
            }
        }
        if is_asked && question == [WATCH] {
            let mut pid = [0; 4];
            recv(socket.as_raw_fd(), &mut pid, MsgFlags::MSG_WAITALL)?;
            watched = Some(i32::from_ne_bytes(pid)).filter(|&pid| pid != 0);
        } else if is_asked {
            report(question[0])?;
        }
    }
}
