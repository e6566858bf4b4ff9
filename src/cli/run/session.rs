//! What a run does with and without the live view: tracing, sharing and saving.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use super::Args;
use super::gate::Gate;
use super::recorder::Recorder;
use super::saving::{Pattern, Saver};
use super::signals::{Reach, Relay};
use crate::cli::collector::{Collector, Scope};
use crate::cli::event_loop::Ticker;
use crate::cli::{Status, files};
use crate::config::Settings;
use crate::formats::summary;
use crate::model::{Event, EventSink, Problem};
use crate::sensors;
use crate::share::Publisher;
use crate::trace::{Progress, Tracing};
use crate::units;

const TICK: Duration = Duration::from_secs(1);
/// How long a program that the user ends gets between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

pub struct Session {
    pub live: Collector,
    /// The program's file name.
    pub name: String,
    pub has_told_of_end: bool,
    tracing: Tracing,
    reach: Reach,
    progress: Arc<Mutex<Option<Progress>>>,
    kill_at: Option<Instant>,
    publisher: Option<Publisher>,
    saver: Option<Saver>,
    recorder: Option<Recorder>,
    pub gate: Gate,
}

impl Session {
    /// Starts `program` at once. Its devices are discovered meanwhile, which creates no context.
    pub fn start(
        args: &Args,
        settings: &Settings,
        program: Command,
        reach: Reach,
        sink: EventSink,
    ) -> anyhow::Result<Self> {
        let output = args.output.as_deref().map(Pattern::writable).transpose()?;
        let trace = args.trace.as_deref().map(Pattern::writable).transpose()?;
        let scope = Scope { device: None, bench_at_start: false, other_programs: false };
        let mut live = Collector::start(settings, scope, sink.clone())?;
        live.store.apply([Event::Host(sensors::host())]);
        let publisher = Publisher::start().map_err(|error| {
            let message = format!("Another cltop cannot watch this run: {error:#}.");
            let problem = Problem { source: "sharing".into(), message, fix: None };
            live.store.apply([Event::Problem(problem)]);
        });

        let name = files::file_name(Path::new(program.get_program()));
        let (relay, progress) = (Relay::listen()?, Arc::new(Mutex::new(None)));
        let latest = Arc::clone(&progress);
        let tracing = Tracing::start(program, args.exact, sink.clone(), move |progress| {
            *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
            sink.wake();
        })?;
        relay.forward_to(tracing.clone(), reach);
        Ok(Self {
            saver: output.map(|pattern| Saver::new(pattern.path(tracing.pid()))),
            recorder: trace.map(|pattern| Recorder::start(pattern.path(tracing.pid()))),
            publisher: publisher.ok(),
            gate: Gate::new(&args.fail_on),
            has_told_of_end: false,
            kill_at: None,
            live,
            name,
            tracing,
            reach,
            progress,
        })
    }

    pub fn apply(&mut self, events: Vec<Event>) -> anyhow::Result<()> {
        let is_about_devices =
            |event: &Event| matches!(event, Event::Discovered(_) | Event::Device(_));
        let has_new_devices = events.iter().any(is_about_devices);
        self.recorder.iter().for_each(|recorder| recorder.record(&events));
        self.live.receive(events)?;
        if has_new_devices {
            self.tracing.name_devices(&self.live.snapshot().devices);
        }
        Ok(())
    }

    pub fn refresh(&mut self) {
        self.live.tick();
        let snapshot = self.live.snapshot();
        self.publisher.iter_mut().for_each(|publisher| publisher.publish(snapshot));
        self.saver.iter_mut().for_each(|saver| saver.checkpoint(snapshot));
        if self.kill_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.reach.signal(&self.tracing, SIGKILL);
        }
    }

    fn progress(&self) -> Option<Progress> {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Once there is one, all of the program's events have been sent.
    pub fn status(&self) -> Option<ExitStatus> {
        match self.progress()? {
            Progress::Finished(status) => Some(status),
            Progress::Waiting { .. } => None,
        }
    }

    pub fn end(&mut self) {
        if self.status().is_none() {
            self.reach.signal(&self.tracing, SIGTERM);
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }

    /// Takes the sink's batches from `receive`, which may wait as long as it is told, to the end.
    pub fn wait(
        &mut self,
        mut receive: impl FnMut(Duration) -> Option<Vec<Event>>,
    ) -> anyhow::Result<ExitStatus> {
        let (mut ticker, mut told) = (Ticker::new(TICK), None);
        loop {
            // A file must hold the drivers' answer.
            let awaits_discovery = self.saver.is_some() && self.live.snapshot().discovering;
            let status = self.status().filter(|_| !awaits_discovery);
            let timeout = if status.is_some() { Duration::ZERO } else { ticker.remaining() };
            match (receive(timeout), status) {
                (Some(events), _) => self.apply(events)?,
                (None, Some(status)) => return Ok(status),
                (None, None) => {}
            }
            if let Some(Progress::Waiting { processes }) = self.progress()
                && told.replace(processes).is_none()
            {
                let others = units::plural(processes as u64, "traced process", "traced processes");
                let _ =
                    writeln!(io::stderr(), "cltop: the program has ended; waiting for {others}");
            }
            if ticker.is_due() {
                self.refresh();
                ticker.restart();
            }
        }
    }

    /// Saves, prints the summary, and gives cltop's exit status.
    pub fn finish(mut self, program: ExitStatus) -> anyhow::Result<Status> {
        self.live.tick();
        let snapshot = self.live.snapshot();
        let saved = self.saver.map(|saver| saver.finish(snapshot));
        let recorded = self.recorder.map(Recorder::finish);
        // In one piece, since other ranks share the stream. After a hang-up it goes nowhere.
        let mut text = Vec::new();
        summary::write(&mut text, snapshot)?;
        let tripped = self.gate.verdict(&snapshot.findings);
        text.extend(tripped.iter().flat_map(|line| line.bytes()));
        let _ = io::stderr().write_all(&text);
        if let Some(publisher) = self.publisher {
            publisher.finish(snapshot);
        }
        let mut status = Status::from(program);
        for error in [saved, recorded].into_iter().flatten().filter_map(Result::err) {
            status = if status == Status::FINE { Status::FAILED } else { status }.despite(&error);
        }
        Ok(if status == Status::FINE && tripped.is_some() { Status::GATE_TRIPPED } else { status })
    }
}
