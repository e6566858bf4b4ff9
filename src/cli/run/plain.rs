//! A run without the live view: the program keeps its streams, and a summary follows.

use super::Args;
use super::session::Session;
use super::signals::Reach;
use crate::cli::Status;
use crate::cli::event_loop::EventQueue;
use crate::config::Settings;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let (queue, sink) = EventQueue::new();
    // The settings are about the screen and benchmarks, so a typo in them stops no batch job.
    let settings = Settings::default();
    let mut session = Session::start(args, &settings, args.program(), Reach::Process, sink)?;
    let status = session.wait(|timeout| queue.receive(timeout))?;
    session.finish(status)
}
