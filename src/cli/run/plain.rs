//! A run without the live view: the program keeps its streams, and a summary follows.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Instant;

use super::Args;
use super::session::{Session, TICK};
use super::signals::Relay;
use crate::capture::Progress;
use crate::cli::Status;
use crate::model::{Event, EventSink};
use crate::store::Store;
use crate::units;

/// Batches that may wait for the store. Past that, the sources wait.
const BACKLOG: usize = 8;

enum Message {
    Events(Vec<Event>),
    Progress(Progress),
}

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let (sender, messages) = mpsc::sync_channel(BACKLOG);
    let events = sender.clone();
    // Sending fails only once the run is over.
    let sink = EventSink::new(move |batch| _ = events.send(Message::Events(batch)));
    let report = move |progress| _ = sender.send(Message::Progress(progress));

    let relay = Relay::listen()?;
    let mut store = Store::new();
    let mut session = Session::start(args, args.program(), &mut store, sink, report)?;
    relay.forward_to(session.capture.clone());

    let (mut status, mut next_tick) = (None, Instant::now() + TICK);
    loop {
        match messages.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
            Ok(Message::Events(events)) => session.apply(&mut store, events),
            Ok(Message::Progress(Progress::Waiting { processes })) => say_waiting(processes),
            Ok(Message::Progress(Progress::Finished(ended))) => status = Some(ended),
            Err(_) => {}
        }
        if let Some(status) = status.filter(|_| !session.awaits_discovery(&store)) {
            return session.finish(&mut store, status);
        }
        if Instant::now() >= next_tick {
            session.tick(&mut store);
            next_tick = Instant::now() + TICK;
        }
    }
}

fn say_waiting(processes: usize) {
    let processes = units::plural(processes as u64, "traced process", "traced processes");
    let _ = writeln!(io::stderr(), "cltop: the program has ended; waiting for {processes}");
}
