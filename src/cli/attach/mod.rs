//! `cltop attach`.

mod candidates;
mod screen;
mod session;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Status;
use super::capture::CaptureArgs;
use super::collector::Collector;
use super::event_loop::EventQueue;
use super::saving::{PathTemplate, SnapshotSaver};
use super::screen::{LiveViewArgs, has_terminal};
use super::seconds::positive_seconds;
use super::settings::SettingsArgs;
use crate::trace::AttachedProcess;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The process to attach to. Without it, cltop lists those that use OpenCL
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Open no live view: trace until Ctrl-C, then detach and print a summary
    #[arg(long, requires = "pid")]
    no_tui: bool,
    /// Detach after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds, requires = "pid")]
    duration: Option<Duration>,
    /// Time every command, not a sample. This slows programs that launch many short kernels
    #[arg(long, requires = "pid")]
    exact: bool,
    /// Save a snapshot. %p and %h stand for the pid and the host
    #[arg(short, long, value_name = "FILE", requires = "pid")]
    output: Option<PathBuf>,
    #[command(flatten)]
    capture: CaptureArgs,
    #[command(flatten)]
    screen: LiveViewArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let Some(pid) = args.pid else { return candidates::list() };
    let output = args.output.as_deref().map(PathTemplate::writable).transpose()?;
    let captures = args.capture.plan(&[&args.output])?;
    let has_screen = !args.no_tui && has_terminal();
    let settings = args.settings.load(has_screen)?;
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
    }

    let process = AttachedProcess::attach(pid, args.exact)?;
    let start = |sink| {
        let mut collector = Collector::start_for_program(&settings, captures, sink)?;
        collector.saver = output.map(|template| SnapshotSaver::new(template.path(pid)));
        collector.attachments.start(pid, || Ok(process), args.duration, collector.store.snapshot());
        anyhow::Ok(collector)
    };
    if has_screen {
        let screen = args.screen.open(&settings)?;
        let mut collector = start(screen.sink())?;
        screen::run(screen, &mut collector)?;
        return session::finish(collector);
    }
    let (queue, sink) = EventQueue::new();
    let mut collector = start(sink)?;
    let until = if args.duration.is_some() { "" } else { "; Ctrl-C detaches" };
    let _ = writeln!(io::stderr(), "cltop: attached to {pid}{until}");
    let should_detach = || is_interrupted.load(Ordering::Relaxed);
    session::wait(&mut collector, should_detach, |timeout| queue.receive(timeout))?;
    session::finish(collector)
}
