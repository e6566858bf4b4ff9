//! One worker process, as its supervisor holds it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use tempfile::TempDir;

use super::failure::{Cause, Failure};
use super::protocol::{self, Reply, Request};
use super::registry::View;
use super::watchdog::{BUSY_TICK, Task, Watchdog};
use crate::model::text;
use crate::opencl::call::Page;

const MAX_REPLY_BYTES: u64 = 64 << 20;
const KEPT_CHATTER_BYTES: usize = 1024;
/// A process that is stuck in a kernel driver does not end even when killed.
const LONGEST_DEATH: Duration = Duration::from_secs(1);

/// Dropping it kills the worker. If cltop is killed, the worker sees its channel close.
pub struct Link {
    pid: u32,
    /// Gone once the worker has been killed.
    child: Option<Child>,
    requests: UnixStream,
    replies: BufReader<UnixStream>,
    partial_reply: Vec<u8>,
    /// What drivers print, until they close it.
    chatter: Option<PipeReader>,
    last_chatter: Vec<u8>,
    page: Page,
    watchdog: Watchdog,
    /// The loader reads this before the first reply.
    vendors: Option<TempDir>,
}

impl Link {
    pub fn start(view: &View, task: Task) -> Result<Self, Failure> {
        Self::spawn(view, task).map_err(|error| Cause::NotStarted(error.to_string()).into())
    }

    fn spawn(view: &View, task: Task) -> io::Result<Self> {
        let (requests, far_end) = UnixStream::pair()?;
        requests.set_nonblocking(true)?;
        let (chatter, chatter_input) = io::pipe()?;
        fcntl(&chatter, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (page, page_file) = Page::create()?;
        let mut command = command(far_end, page_file)?;
        let vendors = view.apply(command.stderr(chatter_input))?;
        command.args(vendors.as_ref().map(TempDir::path));
        let replies = BufReader::new(requests.try_clone()?);
        let child = command.spawn()?;
        Ok(Self {
            pid: child.id(),
            child: Some(child),
            requests,
            replies,
            partial_reply: Vec::new(),
            chatter: Some(chatter),
            last_chatter: Vec::new(),
            page,
            watchdog: Watchdog::new(task),
            vendors,
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// A worker that cannot take a request is ended, which the next look at it reports.
    pub fn send(&mut self, request: &Request) {
        if protocol::write(&self.requests, request).is_err() {
            let _ = self.requests.shutdown(std::net::Shutdown::Write);
        }
    }

    /// Gives the next reply if there is one, and checks that the worker lives and makes progress.
    pub fn try_receive(&mut self) -> Result<Option<Reply>, Failure> {
        // Asked first, so that all that a dead worker had sent is read before its end is reported.
        // The channel alone would not do: a process that a driver forked can hold it open.
        let has_ended =
            self.child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)));
        let room = MAX_REPLY_BYTES - self.partial_reply.len() as u64;
        let read = self.replies.by_ref().take(room).read_until(b'\n', &mut self.partial_reply);
        if self.partial_reply.ends_with(b"\n") || room == 0 {
            self.vendors = None;
            let reply = serde_json::from_slice(&std::mem::take(&mut self.partial_reply));
            return reply.map(Some).map_err(|_| self.fail(Some(Cause::Garbled)));
        }
        let is_open = match read {
            Ok(count) => count > 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        };
        if has_ended || !is_open {
            return Err(self.fail(None));
        }
        self.read_chatter();
        match self.watchdog.missed_deadline(self.page.last_call().as_ref(), Instant::now()) {
            Some(deadline) => Err(self.fail(Some(Cause::Hung(deadline)))),
            None => Ok(None),
        }
    }

    /// Waits for a reply: until `until` if that is given, and no longer once `quit` is readable.
    pub fn receive(
        &mut self,
        until: Option<Instant>,
        quit: Option<BorrowedFd>,
    ) -> Result<Option<Reply>, Failure> {
        loop {
            let reply = self.try_receive()?;
            if reply.is_some() || until.is_some_and(|until| Instant::now() >= until) {
                return Ok(reply);
            }
            if wait([&*self], quit, Some(BUSY_TICK)) {
                return Err(Cause::Abandoned.into());
            }
        }
    }

    /// Waits for the reply to the request that was sent last.
    pub fn reply(&mut self, quit: Option<BorrowedFd>) -> Result<Reply, Failure> {
        self.receive(None, quit)?.ok_or_else(|| Cause::Abandoned.into())
    }

    pub fn ask(&mut self, request: &Request, quit: Option<BorrowedFd>) -> Result<Reply, Failure> {
        self.send(request);
        self.reply(quit)
    }

    /// Keeps the pipe from filling, and the end of what came through it.
    fn read_chatter(&mut self) {
        const PIPE_BYTES: usize = 64 << 10;
        let Some(pipe) = &self.chatter else { return };
        let read = pipe.take(PIPE_BYTES as u64).read_to_end(&mut self.last_chatter);
        if matches!(read, Ok(..PIPE_BYTES)) {
            self.chatter = None;
        }
        self.last_chatter.drain(..self.last_chatter.len().saturating_sub(KEPT_CHATTER_BYTES));
    }

    /// Ends the worker. Without a `cause`, its exit status is the cause.
    fn fail(&mut self, cause: Option<Cause>) -> Failure {
        self.signal();
        let cause = cause.unwrap_or_else(|| {
            let start = Instant::now();
            Cause::Ended(loop {
                match self.child.as_mut().map(Child::try_wait) {
                    Some(Ok(None)) if start.elapsed() < LONGEST_DEATH => {
                        thread::sleep(Duration::from_millis(2));
                    }
                    status => break status.and_then(Result::ok).flatten(),
                }
            })
        });
        self.reap();
        self.read_chatter();
        let lines = self.last_chatter.rsplit(|&byte| byte == b'\n');
        let last_words = lines.map(text::name).find(|line| !line.is_empty());
        Failure { cause, call: self.page.last_call(), last_words }
    }

    /// The whole group goes, with any compiler or linker that the driver started.
    fn signal(&self) {
        if self.child.is_some() {
            let _ = killpg(Pid::from_raw(self.pid as i32), Signal::SIGKILL);
        }
    }

    /// Tearing down a GPU context takes a while, which nothing here should wait for.
    fn reap(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = thread::Builder::new().name("reaper".to_owned()).spawn(move || child.wait());
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.signal();
        self.reap();
    }
}

/// The worker finds its channel on standard input, and its page on standard output.
fn command(channel: UnixStream, mut page: File) -> io::Result<Command> {
    // A preloaded library that prints before `main` then writes behind the page, not on it.
    page.seek(SeekFrom::End(0))?;
    // This path still works when the binary has been replaced by a newer one.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("cltop").arg("worker").stdin(OwnedFd::from(channel)).stdout(page);
    // SAFETY: the closure only makes two system calls.
    unsafe {
        command.pre_exec(|| {
            // Without a terminal it gets no Ctrl-C or Ctrl-Z, and a driver cannot open /dev/tty.
            setsid()?;
            // A stopped worker must wake to see that cltop is gone. SIGKILL would spare its helpers.
            Ok(prctl::set_pdeathsig(Signal::SIGCONT)?)
        });
    }
    Ok(command)
}

/// Sleeps until a worker or `other` has something to read, and says whether `other` has.
pub fn wait<'a>(
    links: impl IntoIterator<Item = &'a Link>,
    other: Option<BorrowedFd<'a>>,
    timeout: Option<Duration>,
) -> bool {
    let of_links = links.into_iter().flat_map(|link| {
        [link.requests.as_fd()].into_iter().chain(link.chatter.as_ref().map(AsFd::as_fd))
    });
    let mut fds: Vec<_> =
        other.into_iter().chain(of_links).map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
    let is_woken = poll(&mut fds, timeout.unwrap_or(PollTimeout::NONE)).is_ok();
    is_woken && other.is_some() && fds[0].any() == Some(true)
}
