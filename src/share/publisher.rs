//! The side of `cltop run`.

use std::io::{self, BufWriter, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempPath;

use super::directory;
use crate::model::{Device, Snapshot};

/// How long the last account may take to reach viewers. A stopped one must not hold up the exit.
const FAREWELL: Duration = Duration::from_secs(2);
/// A large account is sent less often, so that sending takes at most a tenth of a core.
const REST_PER_EFFORT: u32 = 9;

pub struct Publisher {
    listener: UnixListener,
    /// Removes the socket when dropped.
    _socket: TempPath,
    viewers: Vec<Viewer>,
}

struct Viewer {
    accounts: mpsc::Sender<Arc<Snapshot>>,
    is_ready: Arc<AtomicBool>,
    /// Disconnects when the viewer's thread ends.
    done: mpsc::Receiver<()>,
}

impl Publisher {
    pub fn start() -> anyhow::Result<Self> {
        Self::start_in(&directory::of_this_user())
    }

    pub(super) fn start_in(directory: &Path) -> anyhow::Result<Self> {
        directory::create(directory)?;
        directory::sockets(directory)
            .filter(|socket| is_abandoned(socket))
            .for_each(|socket| drop(directory::connect(&socket)));
        let listen = || {
            // Between bind and listen a socket looks abandoned, so it gets its name afterwards.
            let bound =
                tempfile::Builder::new().make_in(directory, |path| UnixListener::bind(path))?;
            let (listener, unnamed) = bound.into_parts();
            listener.set_nonblocking(true)?;
            let name =
                directory.join(format!("{}-{:08x}.sock", std::process::id(), fastrand::u32(..)));
            unnamed.persist(&name)?;
            io::Result::Ok(Self {
                listener,
                _socket: TempPath::try_from_path(name)?,
                viewers: Vec::new(),
            })
        };
        listen().with_context(|| format!("cannot listen in {}", directory.display()))
    }

    /// Call it about once a second. It never blocks, and without viewers it costs one system call.
    pub fn publish(&mut self, snapshot: &Snapshot) {
        self.admit_viewers();
        let ready =
            self.viewers.iter().filter(|viewer| viewer.is_ready.swap(false, Ordering::Relaxed));
        send(ready, snapshot);
    }

    /// Sends the last account.
    pub fn finish(mut self, snapshot: &Snapshot) {
        self.admit_viewers();
        send(self.viewers.iter(), snapshot);
        let deadline = Instant::now() + FAREWELL;
        let threads: Vec<_> = self.viewers.drain(..).map(|viewer| viewer.done).collect();
        for done in threads {
            let _ = done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        }
    }

    fn admit_viewers(&mut self) {
        self.viewers.retain(|viewer| viewer.done.try_recv() == Err(mpsc::TryRecvError::Empty));
        let waiting = self.listener.incoming().map_while(Result::ok);
        self.viewers.extend(waiting.filter(directory::peer_is_this_user).map(Viewer::start));
    }
}

/// Connecting to a live cltop would make it serialise its account, so its pid is tried first.
fn is_abandoned(socket: &Path) -> bool {
    let pid = socket.file_name().and_then(|name| name.to_str()?.split_once('-'));
    pid.is_some_and(|(pid, _)| !Path::new("/proc").join(pid).exists())
}

fn send<'a>(viewers: impl Iterator<Item = &'a Viewer>, snapshot: &Snapshot) {
    let mut account = None;
    for viewer in viewers {
        let account = account.get_or_insert_with(|| Arc::new(traced_part(snapshot)));
        // A viewer that has gone is dropped at the next admission.
        let _ = viewer.accounts.send(Arc::clone(account));
    }
}

fn traced_part(snapshot: &Snapshot) -> Snapshot {
    let mut traced = snapshot.clone();
    traced.take_workers();
    let brief = |device: &Device| Device { properties: Vec::new(), ..device.clone() };
    Snapshot {
        devices: snapshot.devices.iter().map(brief).collect(),
        ..traced.take_processes(|_| true)
    }
}

impl Viewer {
    fn start(stream: UnixStream) -> Self {
        let (accounts, inbox) = mpsc::channel();
        let (finished, done) = mpsc::channel();
        let is_ready = Arc::new(AtomicBool::new(true));
        let viewer = Self { accounts, is_ready: Arc::clone(&is_ready), done };
        thread::spawn(move || {
            // An error means that the viewer has quit.
            let _ = feed(&stream, &inbox, &is_ready);
            drop(finished);
        });
        viewer
    }
}

fn feed(
    stream: &UnixStream,
    inbox: &mpsc::Receiver<Arc<Snapshot>>,
    is_ready: &AtomicBool,
) -> io::Result<()> {
    let mut out = BufWriter::new(stream);
    let mut rest = Duration::ZERO;
    loop {
        // The last account arrives unasked, and cuts the rest short.
        let Ok(account) = inbox.recv_timeout(rest).or_else(|_| {
            is_ready.store(true, Ordering::Relaxed);
            inbox.recv()
        }) else {
            return Ok(());
        };
        let start = Instant::now();
        let line = serde_json::to_vec(&account)?;
        rest = start.elapsed() * REST_PER_EFFORT;
        out.write_all(&line)?;
        out.write_all(b"\n")?;
        out.flush()?;
    }
}
