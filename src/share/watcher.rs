//! The side of the live view and of `cltop serve`.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::folder;
use crate::model::{Ending, Event, EventSink, Problem, Snapshot, clock};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// Finds this user's `cltop run`s and reports their programs. It stops looking when dropped.
pub struct Watcher {
    _stop: mpsc::Sender<()>,
}

impl Watcher {
    /// Start it once the devices are known, since the programs' devices are matched to them.
    pub fn start(sink: EventSink) -> Self {
        Self::start_in(folder::of_this_user(), sink)
    }

    /// Whether an account may be on its way. The first takes up to a second to come.
    pub fn expects_accounts() -> bool {
        folder::sockets(&folder::of_this_user()).next().is_some()
    }

    pub(super) fn start_in(folder: PathBuf, sink: EventSink) -> Self {
        let (stop, stopped) = mpsc::channel();
        thread::spawn(move || {
            let mut known = HashSet::new();
            loop {
                let present: HashSet<PathBuf> = folder::sockets(&folder).collect();
                for socket in present.difference(&known).cloned() {
                    let sink = sink.clone();
                    // Connecting to a stopped cltop can block, so each gets its own thread.
                    thread::spawn(move || {
                        folder::connect(&socket).map(|stream| follow(stream, &sink))
                    });
                }
                known = present;
                if stopped.recv_timeout(LOOK_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        Self { _stop: stop }
    }
}

fn follow(stream: UnixStream, sink: &EventSink) {
    let mut reader = BufReader::new(stream);
    let (mut line, mut last_whole) = (Vec::new(), Vec::new());
    while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        match serde_json::from_slice(&line) {
            Ok(account) => sink.send(Event::Shared(account)),
            Err(error) => {
                let message = format!("its account of a traced program cannot be read: {error}");
                let mend = Some("Use the same version of cltop in both terminals.".to_owned());
                sink.send(Event::Problem(Problem {
                    source: "cltop run".to_owned(),
                    message,
                    mend,
                }));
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
            source: format!("{} ({})", process.name(), process.pid),
            message: "the cltop that traced it ended first, so its figures stop there".to_owned(),
            mend: None,
        }));
    }
    if !events.is_empty() {
        events.push(Event::Shared(account));
    }
    events
}
