//! A run without the live view: the program keeps its streams, and a summary follows.

use super::args::Args;
use super::session::RunSession;
use super::signals::{self, Placement, SignalForwarder};
use crate::cli::Status;
use crate::cli::event_loop::EventQueue;

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let forwarder = SignalForwarder::listen(&args.command, Placement::SharedGroup)?;
    let (queue, sink) = EventQueue::new();
    let settings = args.settings.load(false)?;
    let mut session = RunSession::start(args, &settings, args.program(), forwarder, sink)?;
    let status = session.wait(|timeout| queue.receive(timeout))?;
    session.finish(status).inspect(|_| signals::die_if_interrupted(status))
}
