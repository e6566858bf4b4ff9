//! Sends the snapshots of a `cltop run` to the other cltops that connect to its socket.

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

/// How long the final snapshot may take to send. A suspended client must not delay the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// The pause after a snapshot is this many times its serialisation time, which limits sending to a
/// tenth of a core.
const PAUSE_FACTOR: u32 = 9;

pub struct Publisher {
    listener: UnixListener,
    /// Removes the socket when dropped.
    _socket: TempPath,
    clients: Vec<Client>,
}

/// A connected subscriber, and the thread that writes to it.
struct Client {
    snapshots: mpsc::Sender<Arc<Snapshot>>,
    is_ready: Arc<AtomicBool>,
    /// Disconnects when the client's thread ends.
    done: mpsc::Receiver<()>,
}

impl Publisher {
    pub fn start() -> anyhow::Result<Self> {
        Self::start_in(&directory::for_current_user())
    }

    pub(super) fn start_in(directory: &Path) -> anyhow::Result<Self> {
        directory::create(directory)?;
        directory::sockets(directory)
            .filter(|socket| is_stale(socket))
            .for_each(|socket| drop(directory::connect(&socket)));
        let listen = || {
            // Between `bind` and `listen` a socket looks stale, so it is renamed into place
            // afterwards.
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
                clients: Vec::new(),
            })
        };
        listen().with_context(|| format!("cannot listen in {}", directory.display()))
    }

    /// Call it about once a second. It never blocks, and without clients it costs one system call.
    pub fn publish(&mut self, snapshot: &Snapshot) {
        self.accept_clients();
        let ready =
            self.clients.iter().filter(|client| client.is_ready.swap(false, Ordering::Relaxed));
        send(ready, snapshot);
    }

    /// Sends the final snapshot.
    pub fn finish(mut self, snapshot: &Snapshot) {
        self.accept_clients();
        send(self.clients.iter(), snapshot);
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        let threads: Vec<_> = self.clients.drain(..).map(|client| client.done).collect();
        for done in threads {
            let _ = done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        }
    }

    fn accept_clients(&mut self) {
        self.clients.retain(|client| client.done.try_recv() == Err(mpsc::TryRecvError::Empty));
        let waiting = self.listener.incoming().map_while(Result::ok);
        self.clients.extend(waiting.filter(directory::peer_is_current_user).map(Client::start));
    }
}

/// Goes by the pid in the name, since connecting would make a live cltop serialise a snapshot.
fn is_stale(socket: &Path) -> bool {
    let pid = socket.file_name().and_then(|name| name.to_str()?.split_once('-'));
    pid.is_some_and(|(pid, _)| !Path::new("/proc").join(pid).exists())
}

fn send<'a>(clients: impl Iterator<Item = &'a Client>, snapshot: &Snapshot) {
    let mut shared = None;
    for client in clients {
        let shared = shared.get_or_insert_with(|| Arc::new(traced_part(snapshot)));
        // A disconnected client is removed by the next `accept_clients`.
        let _ = client.snapshots.send(Arc::clone(shared));
    }
}

fn traced_part(snapshot: &Snapshot) -> Snapshot {
    let mut traced = snapshot.clone();
    traced.take_workers();
    let without_properties = |device: &Device| Device { properties: Vec::new(), ..device.clone() };
    Snapshot {
        devices: snapshot.devices.iter().map(without_properties).collect(),
        ..traced.take_processes(|_| true)
    }
}

impl Client {
    fn start(stream: UnixStream) -> Self {
        let (snapshots, queue) = mpsc::channel();
        let (finished, done) = mpsc::channel();
        let is_ready = Arc::new(AtomicBool::new(true));
        let client = Self { snapshots, is_ready: Arc::clone(&is_ready), done };
        thread::spawn(move || {
            // An error means that the client has quit.
            let _ = send_snapshots(&stream, &queue, &is_ready);
            drop(finished);
        });
        client
    }
}

fn send_snapshots(
    stream: &UnixStream,
    queue: &mpsc::Receiver<Arc<Snapshot>>,
    is_ready: &AtomicBool,
) -> io::Result<()> {
    let mut out = BufWriter::new(stream);
    let mut pause = Duration::ZERO;
    loop {
        // The final snapshot is queued even if `is_ready` is false, and ends the pause early.
        let Ok(snapshot) = queue.recv_timeout(pause).or_else(|_| {
            is_ready.store(true, Ordering::Relaxed);
            queue.recv()
        }) else {
            return Ok(());
        };
        let start = Instant::now();
        let line = serde_json::to_vec(&snapshot)?;
        pause = start.elapsed() * PAUSE_FACTOR;
        out.write_all(&line)?;
        out.write_all(b"\n")?;
        out.flush()?;
    }
}
