//! The side of the live view and of `cltop serve`.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::directory;
use crate::model::{Ending, Event, EventSink, Problem, Snapshot, clock};

const LONGEST_SLEEP_MS: u16 = 2000;

/// Finds this user's `cltop run`s and reports their programs. It stops looking when dropped.
pub struct Watcher {
    _stop: mpsc::Sender<()>,
}

impl Watcher {
    /// Start it once the devices are known, since the programs' devices are matched to them.
    pub fn start(sink: EventSink) -> Self {
        Self::start_in(directory::of_this_user(), sink)
    }

    /// Whether an account may be on its way. The first takes up to a second to come.
    pub fn expects_accounts() -> bool {
        directory::sockets(&directory::of_this_user()).next().is_some()
    }

    pub(super) fn start_in(directory: PathBuf, sink: EventSink) -> Self {
        let (stop, stopped) = mpsc::channel();
        let alarm = Inotify::init(InitFlags::IN_CLOEXEC).map_err(anyhow::Error::from);
        // Before this returns, so that a program which starts next is not missed.
        let alarm = alarm.and_then(|alarm| arm(&alarm, &directory).map(|()| alarm));
        thread::spawn(move || {
            if let Err(error) = alarm.and_then(|alarm| look(&alarm, &directory, &stopped, &sink)) {
                sink.send(problem(
                    format!("other terminals' programs are not shown: {error:#}"),
                    None,
                ));
            }
        });
        Self { _stop: stop }
    }
}

/// Looking only now and then would miss short programs.
fn arm(alarm: &Inotify, directory: &Path) -> anyhow::Result<()> {
    directory::create(directory)?;
    alarm.add_watch(directory, AddWatchFlags::IN_MOVED_TO)?;
    Ok(())
}

fn look(
    alarm: &Inotify,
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
            thread::spawn(move || directory::connect(&socket).map(|stream| follow(stream, &sink)));
        }
        known = present;
        if poll(&mut [PollFd::new(alarm.as_fd(), PollFlags::POLLIN)], LONGEST_SLEEP_MS) == Ok(1) {
            alarm.read_events()?;
        }
        // Logging out removes the directory, and logging in lets it be made again.
        let _ = arm(alarm, directory);
    }
    Ok(())
}

fn problem(message: String, fix: Option<&str>) -> Event {
    let (source, fix) = ("cltop run".to_owned(), fix.map(str::to_owned));
    Event::Problem(Problem { source, message, fix })
}

fn follow(stream: UnixStream, sink: &EventSink) {
    let mut reader = BufReader::new(stream);
    let (mut line, mut last_whole) = (Vec::new(), Vec::new());
    while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        match serde_json::from_slice(&line) {
            Ok(account) => sink.send(Event::Shared(account)),
            Err(error) => {
                let message = format!("its account of a traced program cannot be read: {error}");
                sink.send(problem(
                    message,
                    Some("Use the same version of cltop in both terminals."),
                ));
                break;
            }
        }
        std::mem::swap(&mut line, &mut last_whole);
        line.clear();
    }
    if let Ok(account) = serde_json::from_slice(&last_whole) {
        sink.send_all(abandon(account));
    }
}

/// Programs that outlive their cltop must not look as if they were running and idle.
fn abandon(mut account: Box<Snapshot>) -> Vec<Event> {
    let mut events = Vec::new();
    for process in account.processes.iter_mut().filter(|process| process.is_running()) {
        (process.ending, process.ended_ns) = (Some(Ending::Vanished), Some(clock::now()));
        process.memory_incomplete = true;
        events.push(Event::Problem(Problem {
            source: process.label(),
            message: "the cltop that traced it ended first, so its figures stop there".to_owned(),
            fix: None,
        }));
    }
    if !events.is_empty() {
        events.push(Event::Shared(account));
    }
    events
}
