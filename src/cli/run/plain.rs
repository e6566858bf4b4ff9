//! A run without the live view: the program keeps its streams, and a summary follows.

use std::io::{self, Write};

use super::Args;
use super::session::RunSession;
use super::signals::{self, SignalTarget};
use crate::cli::Status;
use crate::cli::event_loop::EventQueue;
use crate::config::Settings;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let (queue, sink) = EventQueue::new();
    // A typo in the config file must not stop a batch job.
    let loaded = Settings::load().inspect_err(|error| {
        let _ = writeln!(io::stderr(), "cltop: {error}; going on without that file");
    });
    let settings = loaded.unwrap_or_default();
    let mut session =
        RunSession::start(args, &settings, args.program(), SignalTarget::Process, sink)?;
    let status = session.wait(|timeout| queue.receive(timeout))?;
    session.finish(status).inspect(|_| signals::die_if_interrupted(status))
}
