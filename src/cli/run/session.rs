//! What a run does with and without the live view: tracing, discovery, sensors, sharing and saving.

use std::io::{self, Write};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::Args;
use super::saving::{Pattern, Saver};
use crate::capture::{self, Capture, Progress};
use crate::cli::Status;
use crate::formats::summary;
use crate::model::{Event, EventSink, Problem, clock};
use crate::sensors::{self, Monitor};
use crate::share::Publisher;
use crate::store::Store;
use crate::worker::{self, Supervisor};

/// How often to call [`Session::tick`].
pub const TICK: Duration = Duration::from_secs(1);

/// The caller owns the store, and passes each batch from the sink through [`Self::apply`].
pub struct Session {
    pub capture: Capture,
    /// It only discovers, which creates no context.
    _supervisor: Supervisor,
    monitor: Monitor,
    publisher: Option<Publisher>,
    saver: Option<Saver>,
}

impl Session {
    /// Starts `program` at once. Its devices are discovered meanwhile.
    pub fn start(
        args: &Args,
        program: Command,
        store: &mut Store,
        sink: EventSink,
        report: impl Fn(Progress) + Send + 'static,
    ) -> anyhow::Result<Self> {
        let pattern = args.output.as_deref().map(Pattern::writable).transpose()?;
        let capture = Capture::start(program, args.exact, sink.clone(), report)?;
        store.apply([Event::Host(sensors::host())]);
        let publisher = Publisher::start().map_err(|error| {
            let message = format!("Another cltop cannot watch this run: {error:#}.");
            store.apply([Event::Problem(Problem {
                source: "sharing".into(),
                message,
                mend: None,
            })]);
        });
        Ok(Self {
            saver: pattern.map(|pattern| Saver::new(pattern.path(capture.pid()))),
            capture,
            _supervisor: Supervisor::start(worker::Options::default(), sink.clone())?,
            monitor: Monitor::start(TICK, sink),
            publisher: publisher.ok(),
        })
    }

    pub fn apply(&mut self, store: &mut Store, events: Vec<Event>) {
        let is_about_devices =
            |event: &Event| matches!(event, Event::Discovered(_) | Event::Device(_));
        let has_new_devices = events.iter().any(is_about_devices);
        store.apply(events);
        if has_new_devices {
            self.capture.name_devices(&store.snapshot().devices);
            self.monitor.watch(&store.snapshot().devices);
        }
    }

    pub fn tick(&mut self, store: &mut Store) {
        store.tick(clock::now());
        if let Some(publisher) = &mut self.publisher {
            publisher.publish(store.snapshot());
        }
        if let Some(saver) = &mut self.saver {
            saver.checkpoint(store.snapshot());
        }
    }

    /// Whether [`Self::finish`] should wait for the drivers' answer, which a file must hold.
    pub fn awaits_discovery(&self, store: &Store) -> bool {
        self.saver.is_some() && store.snapshot().discovering
    }

    /// Saves, prints the summary, and gives cltop's exit status.
    pub fn finish(self, store: &mut Store, program: ExitStatus) -> anyhow::Result<Status> {
        store.tick(clock::now());
        let snapshot = store.snapshot();
        let saved = self.saver.map(|saver| saver.finish(snapshot)).transpose();
        // In one piece, since other ranks share the stream. After a hang-up it goes nowhere.
        let mut text = Vec::new();
        summary::write(&mut text, snapshot)?;
        let _ = io::stderr().write_all(&text);
        if let Some(publisher) = self.publisher {
            publisher.finish(snapshot);
        }
        match (Status(capture::shell_status(program)), saved) {
            (status, Ok(_)) => Ok(status),
            (Status::FINE, Err(error)) => Err(error),
            (status, Err(error)) => Ok(status.despite(&error)),
        }
    }
}
