//! A run without the live view: the program keeps its streams, and a summary follows.

use std::sync::mpsc;

use super::Args;
use super::session::Session;
use super::signals::Reach;
use crate::cli::Status;
use crate::config::Settings;
use crate::model::EventSink;

/// Batches that may wait for the store. Past that, the sources wait.
const BACKLOG: usize = 8;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let (sender, batches) = mpsc::sync_channel(BACKLOG);
    // Sending fails only once the run is over.
    let sink = EventSink::new(move |batch| _ = sender.send(batch));
    // The settings are about the screen and benchmarks, so a typo in them stops no batch job.
    let settings = Settings::default();
    let mut session = Session::start(args, &settings, args.program(), Reach::Process, sink)?;
    let status = session.wait(|patience| batches.recv_timeout(patience).ok())?;
    session.finish(status)
}
