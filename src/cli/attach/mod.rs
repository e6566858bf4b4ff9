//! `cltop attach`.

mod candidates;
mod screen;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Status;
use super::capture::CaptureArgs;
use super::collector::{Collector, CollectorOptions};
use super::event_loop::{EventQueue, Ticker};
use super::run::{PathTemplate, SnapshotSaver};
use super::screen::{LiveViewArgs, has_terminal};
use super::settings::SettingsArgs;
use crate::config::Settings;
use crate::model::{Event, EventSink};
use crate::report::summary;
use crate::sensors;
use crate::share::Publisher;
use crate::trace::AttachedProcess;

const TICK_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a signal is noticed.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The process. Without one, cltop lists those that use OpenCL
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Open no live view, and print a summary after detaching. Ctrl-C detaches
    #[arg(long, requires = "pid")]
    no_tui: bool,
    /// Detach after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "pid")]
    duration: Option<Duration>,
    /// Time every command instead of a sample, which slows programs of many short kernels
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

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.filter(|it| !it.is_zero()).ok_or("it must be a number of seconds above 0")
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
        let mut session = AttachSession::start(&settings, sink)?;
        session.saver = output.map(|template| SnapshotSaver::new(template.path(pid)));
        session.collector.capturing.follow(captures);
        let Collector { attachments, store, .. } = &mut session.collector;
        attachments.start(pid, || Ok(process), args.duration, store.snapshot());
        anyhow::Ok(session)
    };
    if has_screen {
        return screen::run(&args.screen, &settings, start)?.finish();
    }
    let (queue, sink) = EventQueue::new();
    let mut session = start(sink)?;
    let until = if args.duration.is_some() { "" } else { "; Ctrl-C detaches" };
    let _ = writeln!(io::stderr(), "cltop: attached to {pid}{until}");
    session.wait(|| is_interrupted.load(Ordering::Relaxed), |timeout| queue.receive(timeout))?;
    session.finish()
}

/// What `attach` does with and without the live view: tracing, sharing and saving.
struct AttachSession {
    collector: Collector,
    publisher: Option<Publisher>,
    saver: Option<SnapshotSaver>,
}

impl AttachSession {
    fn start(settings: &Settings, sink: EventSink) -> anyhow::Result<Self> {
        let options =
            CollectorOptions { device: None, bench_at_start: false, other_programs: false };
        let mut collector = Collector::start(settings, options, sink)?;
        collector.store.apply([Event::Host(sensors::host())]);
        let publisher = collector.start_publishing();
        Ok(Self { collector, publisher, saver: None })
    }

    fn refresh(&mut self) {
        self.collector.tick();
        let snapshot = self.collector.snapshot();
        self.publisher.iter_mut().for_each(|publisher| publisher.publish(snapshot));
        self.saver.iter_mut().for_each(|saver| saver.checkpoint(snapshot));
    }

    /// Processes events until nothing is attached. `receive` waits at most its argument for a batch.
    fn wait(
        &mut self,
        should_detach: impl Fn() -> bool,
        receive: impl Fn(Duration) -> Option<Vec<Event>>,
    ) -> anyhow::Result<()> {
        let (mut ticker, mut has_asked) = (Ticker::new(TICK_INTERVAL), false);
        loop {
            let attachments = &mut self.collector.attachments;
            if should_detach() && !std::mem::replace(&mut has_asked, true) {
                attachments.detach_all();
            }
            for failure in attachments.take_reports().into_iter().filter_map(Result::err) {
                Status::FAILED.after_reporting(&anyhow::anyhow!(failure));
            }
            let is_over = attachments.is_empty();
            match receive(if is_over { Duration::ZERO } else { SIGNAL_INTERVAL }) {
                Some(events) => self.collector.receive(events)?,
                None if is_over => return Ok(()),
                None => {}
            }
            self.collector.capturing.print();
            if ticker.is_due() {
                self.refresh();
                ticker.restart();
            }
        }
    }

    fn finish(mut self) -> anyhow::Result<Status> {
        self.collector.tick();
        let snapshot = self.collector.snapshot();
        let saved = self.saver.map(|saver| saver.finish(snapshot));
        let text = summary::text(snapshot).into_bytes();
        // It fails harmlessly after a hang-up.
        let _ = io::stderr().write_all(&text);
        self.publisher.into_iter().for_each(|publisher| publisher.finish(snapshot));
        let status =
            if self.collector.finish_captures() { Status::SUCCESS } else { Status::FAILED };
        saved.transpose().map(|_| status)
    }
}
