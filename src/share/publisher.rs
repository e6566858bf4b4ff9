//! Sends the snapshots of a `cltop run` to the other cltops that connect to its socket.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempPath;

use super::directory;
use super::final_snapshot::FinalSnapshot;
use crate::model::{Device, Snapshot};
use crate::procfs::ProcDir;

/// The pause after a snapshot is this many times its serialisation time, which limits sending to a
/// tenth of a core.
const PAUSE_FACTOR: u32 = 9;

pub struct Publisher {
    listener: UnixListener,
    /// Removes the socket when dropped.
    _socket: TempPath,
    final_snapshot: FinalSnapshot,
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
                final_snapshot: FinalSnapshot::create()?,
                clients: Vec::new(),
            })
        };
        listen().with_context(|| format!("cannot listen in {}", directory.display()))
    }

    /// Call it about once a second. It never blocks, and without clients it costs one system call.
    pub fn publish(&mut self, snapshot: &Snapshot) {
        self.accept_clients();
        let mut shared = None;
        for client in
            self.clients.iter().filter(|client| client.is_ready.swap(false, Ordering::Relaxed))
        {
            let shared = shared.get_or_insert_with(|| Arc::new(traced_part(snapshot)));
            // A disconnected client is removed by the next `accept_clients`.
            let _ = client.snapshots.send(Arc::clone(shared));
        }
    }

    /// Leaves the final snapshot with the clients, and waits for none of them.
    pub fn finish(mut self, snapshot: &Snapshot) {
        self.accept_clients();
        if !self.clients.is_empty() {
            // Without it, a client says that the figures stop early.
            let _ =
                to_line(&traced_part(snapshot)).and_then(|line| self.final_snapshot.write(&line));
        }
    }

    fn accept_clients(&mut self) {
        self.clients.retain(|client| client.done.try_recv() == Err(mpsc::TryRecvError::Empty));
        let waiting = self.listener.incoming().map_while(Result::ok);
        let own = waiting.filter(directory::peer_is_current_user);
        let greeted = own.filter(|stream| self.final_snapshot.send_to(stream).is_ok());
        self.clients.extend(greeted.map(Client::start));
    }
}

/// Goes by the pid in the name, since connecting would make a live cltop serialise a snapshot.
fn is_stale(socket: &Path) -> bool {
    let pid = socket.file_name().and_then(|name| name.to_str()?.split_once('-'));
    pid.is_some_and(|(pid, _)| !ProcDir::of(pid).0.exists())
}

fn to_line(snapshot: &Snapshot) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(snapshot)?;
    line.push(b'\n');
    Ok(line)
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
    mut stream: &UnixStream,
    queue: &mpsc::Receiver<Arc<Snapshot>>,
    is_ready: &AtomicBool,
) -> io::Result<()> {
    let mut pause = Duration::ZERO;
    loop {
        // The end of the run ends the pause early.
        let Ok(snapshot) = queue.recv_timeout(pause).or_else(|_| {
            is_ready.store(true, Ordering::Relaxed);
            queue.recv()
        }) else {
            return Ok(());
        };
        let start = Instant::now();
        let line = to_line(&snapshot)?;
        pause = start.elapsed() * PAUSE_FACTOR;
        stream.write_all(&line)?;
    }
}
