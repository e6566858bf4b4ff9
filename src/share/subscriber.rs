//! Receives the snapshots of this user's `cltop run`s, for the live view and `cltop serve`.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, TryRecvError};
use std::{iter, thread};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::directory;
use super::final_snapshot::FinalSnapshot;
use crate::model::{Ending, Event, EventSink, Problem, Snapshot, clock};

const POLL_TIMEOUT_MS: u16 = 2000;

/// Finds this user's `cltop run`s and reports their programs. It stops looking when dropped.
pub struct Subscriber {
    _stop: mpsc::Sender<()>,
}

impl Subscriber {
    /// Start it once the devices are known, since the programs' devices are matched to them.
    pub fn start(sink: EventSink) -> Self {
        Self::start_in(directory::for_current_user(), sink)
    }

    /// Whether any `cltop run` has a socket. Its first snapshot takes up to a second to arrive.
    pub fn has_publishers() -> bool {
        directory::sockets(&directory::for_current_user()).next().is_some()
    }

    pub(super) fn start_in(directory: PathBuf, sink: EventSink) -> Self {
        let (stop, stopped) = mpsc::channel();
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC).map_err(anyhow::Error::from);
        // The watch is added before this returns, so that a program that starts next is not missed.
        let inotify =
            inotify.and_then(|inotify| watch_directory(&inotify, &directory).map(|()| inotify));
        thread::spawn(move || {
            if let Err(error) = inotify
                .and_then(|inotify| connect_to_publishers(&inotify, &directory, &stopped, &sink))
            {
                sink.send(problem(
                    format!("other terminals' programs are not shown: {error:#}"),
                    None,
                ));
            }
        });
        Self { _stop: stop }
    }
}

/// Polling alone would miss short programs.
fn watch_directory(inotify: &Inotify, directory: &Path) -> anyhow::Result<()> {
    directory::create(directory)?;
    inotify.add_watch(directory, AddWatchFlags::IN_MOVED_TO)?;
    Ok(())
}

fn connect_to_publishers(
    inotify: &Inotify,
    directory: &Path,
    stopped: &mpsc::Receiver<()>,
    sink: &EventSink,
) -> anyhow::Result<()> {
    let mut known = HashSet::new();
    while stopped.try_recv() == Err(TryRecvError::Empty) {
        let present: HashSet<PathBuf> = directory::sockets(directory).collect();
        for socket in present.difference(&known) {
            let (socket, sink) = (socket.clone(), sink.clone());
            // Connecting to a stopped cltop can block, so each gets its own thread.
            thread::spawn(move || {
                directory::connect(&socket).map(|stream| receive_snapshots(stream, &sink))
            });
        }
        known = present;
        if poll(&mut [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)], POLL_TIMEOUT_MS) == Ok(1) {
            inotify.read_events()?;
        }
        // Logging out removes the directory, and logging in lets it be made again.
        let _ = watch_directory(inotify, directory);
    }
    Ok(())
}

fn problem(message: String, fix: Option<&str>) -> Event {
    let (source, fix) = ("cltop run".to_owned(), fix.map(str::to_owned));
    Event::Problem(Problem { source, message, fix })
}

fn receive_snapshots(stream: UnixStream, sink: &EventSink) {
    let (mut line, mut last_complete) = (Vec::new(), Vec::new());
    let final_snapshot = FinalSnapshot::receive_from(&stream);
    let mut reader = BufReader::new(stream);
    let streamed = iter::from_fn(|| {
        let is_whole = reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n");
        is_whole.then(|| std::mem::take(&mut line))
    });
    for line in streamed.chain(iter::once_with(|| final_snapshot?.read()).flatten()) {
        match serde_json::from_slice(&line) {
            Ok(snapshot) => sink.send(Event::Shared(snapshot)),
            Err(error) => {
                let message = format!("its snapshot of a traced program cannot be read: {error}");
                sink.send(problem(
                    message,
                    Some("Use the same version of cltop in both terminals."),
                ));
                break;
            }
        }
        last_complete = line;
    }
    if let Ok(snapshot) = serde_json::from_slice(&last_complete) {
        sink.send_all(mark_disconnected(snapshot));
    }
}

/// Programs that outlive their cltop must not look as if they were running and idle.
fn mark_disconnected(mut snapshot: Box<Snapshot>) -> Vec<Event> {
    let mut events = Vec::new();
    for process in snapshot.processes.iter_mut().filter(|process| process.is_running()) {
        (process.ending, process.ended_ns) = (Some(Ending::Vanished), Some(clock::now()));
        process.memory_incomplete = true;
        events.push(Event::Problem(Problem {
            source: process.label(),
            message: "the cltop that traced it ended first, so its figures stop there".to_owned(),
            fix: None,
        }));
    }
    if !events.is_empty() {
        events.push(Event::Shared(snapshot));
    }
    events
}
