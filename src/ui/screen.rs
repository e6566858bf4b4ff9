//! The loop that joins the terminal, the data and the [`App`].

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Context;
use crossterm::event::{self as input, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::app::{App, Command, Effect, Notice};
use super::terminal::Terminal;
use crate::config::{Settings, Themes};
use crate::formats::json;
use crate::model::{Event, EventSink, ProgramEvent, Snapshot, clock};

/// Sources wait when this many batches have not been folded yet.
const BACKLOG: usize = 64;
/// News is drawn this soon, together with what follows it in that time.
const NEWS_DELAY: Duration = Duration::from_millis(80);

/// Where the data comes from.
pub trait Backend {
    fn snapshot(&self) -> &Snapshot;

    /// Takes what was sent to the screen's sink. An error ends the view.
    fn receive(&mut self, events: Vec<Event>) -> anyhow::Result<()>;

    /// Called at each refresh, and before saving.
    fn tick(&mut self);

    fn perform(&mut self, command: Command) -> Notice;
}

enum Message {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Resized,
    Signal(i32),
    Events(Vec<Event>),
    Notice(Notice),
}

pub struct Screen {
    app: App,
    terminal: Terminal,
    refresh: Duration,
    sender: SyncSender<Message>,
    receiver: Receiver<Message>,
    /// What is shown and saved during a pause.
    frozen: Option<Snapshot>,
    saving: Option<JoinHandle<()>>,
}

impl Screen {
    /// Takes over the terminal until this is dropped.
    pub fn open(settings: &Settings, themes: Themes) -> anyhow::Result<Self> {
        anyhow::ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "the live view needs a terminal; `cltop devices` and `cltop bench` print text or JSON"
        );
        let (sender, receiver) = mpsc::sync_channel(BACKLOG);
        forward_signals(sender.clone())?;
        let terminal = Terminal::take(settings.mouse).context("cannot set up the terminal")?;
        forward_input(sender.clone());
        let (app, refresh) = (App::new(themes, settings.ascii), settings.refresh);
        Ok(Self { app, terminal, refresh, sender, receiver, frozen: None, saving: None })
    }

    /// For the backend's threads. What they send after the view has ended is dropped.
    pub fn sink(&self) -> EventSink {
        let sender = self.sender.clone();
        EventSink::new(move |events| _ = sender.send(Message::Events(events)))
    }

    /// Runs until the user quits, or returns the signal that ended it.
    pub fn run(mut self, backend: &mut impl Backend) -> anyhow::Result<Option<i32>> {
        let outcome = self.serve(backend);
        let saving = self.saving.take();
        drop(self);
        // A file that the user asked for is finished. If that panics, the hook has said so.
        saving.map(JoinHandle::join);
        outcome
    }

    fn serve(&mut self, backend: &mut impl Backend) -> anyhow::Result<Option<i32>> {
        let (mut next_tick, mut next_frame) = (Instant::now(), Instant::now());
        loop {
            if next_tick <= Instant::now() {
                backend.tick();
                self.app.tick(clock::now());
                self.note_change();
                next_tick = Instant::now() + self.refresh;
            }
            if next_frame <= Instant::now() {
                let snapshot = self.frozen.as_ref().unwrap_or(backend.snapshot());
                match self.terminal.draw(|buffer| self.app.draw(buffer, snapshot)) {
                    // The terminal has gone, and its signal went to someone else.
                    Err(error) if error.raw_os_error() == Some(libc::EIO) => {
                        return Ok(Some(SIGHUP));
                    }
                    outcome => outcome.context("cannot draw")?,
                }
                next_frame = next_tick;
            }
            let wait = next_frame.min(next_tick).saturating_duration_since(Instant::now());
            let Ok(message) = self.receiver.recv_timeout(wait) else { continue };
            let snapshot = self.frozen.as_ref().unwrap_or(backend.snapshot());
            let effect = match message {
                Message::Events(events) => {
                    if events.iter().any(is_news) {
                        next_frame = next_frame.min(Instant::now() + NEWS_DELAY);
                    }
                    backend.receive(events)?;
                    self.note_change();
                    continue;
                }
                Message::Key(key) => self.app.key(key, snapshot),
                Message::Mouse(mouse) => self.app.mouse(mouse, snapshot),
                Message::Resized | Message::Signal(SIGCONT) => Some(Effect::Redraw),
                Message::Signal(signal) => return Ok(Some(signal)),
                Message::Notice(notice) => {
                    self.app.notify(notice);
                    None
                }
            };
            match effect {
                Some(Effect::Quit) => return Ok(None),
                Some(Effect::Redraw) => self.terminal.retake()?,
                Some(Effect::Suspend) => self.terminal.suspend()?,
                Some(Effect::Save) => self.save(backend),
                Some(Effect::Command(command)) => {
                    self.app.notify(backend.perform(command));
                    self.note_change();
                }
                None => {}
            }
            if self.app.is_paused() != self.frozen.is_some() {
                self.frozen = self.app.is_paused().then(|| backend.snapshot().clone());
                self.app.invalidate();
            }
            next_frame = Instant::now();
        }
    }

    fn note_change(&mut self) {
        if self.frozen.is_none() {
            self.app.invalidate();
        }
    }

    fn save(&mut self, backend: &mut impl Backend) {
        if self.saving.as_ref().is_some_and(|saving| !saving.is_finished()) {
            return self
                .app
                .notify(Notice::Failed("The last snapshot is still being saved".into()));
        }
        backend.tick();
        self.note_change();
        let snapshot = self.frozen.as_ref().unwrap_or(backend.snapshot()).clone();
        let sender = self.sender.clone();
        self.saving = Some(thread::spawn(move || {
            let folder = std::env::current_dir().context("cannot find the working folder");
            let notice = match folder.and_then(|folder| json::save_new(&folder, &snapshot)) {
                Ok(path) => Notice::Done(format!("Saved {}", path.display())),
                Err(error) => Notice::Failed(format!("Not saved: {error:#}")),
            };
            let _ = sender.send(Message::Notice(notice));
        }));
    }
}

/// Whether an event is worth a frame before the next refresh.
fn is_news(event: &Event) -> bool {
    match event {
        Event::Program(_, event) => {
            matches!(event, ProgramEvent::Started { .. } | ProgramEvent::Ended { .. })
        }
        Event::Sensed { .. } | Event::Latency { .. } | Event::Shared(_) => false,
        _ => true,
    }
}

fn forward_signals(sender: SyncSender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGCONT])?;
    thread::spawn(move || signals.forever().try_for_each(|n| sender.send(Message::Signal(n)).ok()));
    Ok(())
}

fn forward_input(sender: SyncSender<Message>) {
    use MouseEventKind::{Down, ScrollDown, ScrollUp};
    thread::spawn(move || {
        while let Ok(event) = input::read() {
            let message = match event {
                input::Event::Key(key) => Message::Key(key),
                input::Event::Mouse(
                    mouse @ MouseEvent {
                        kind: Down(MouseButton::Left) | ScrollDown | ScrollUp, ..
                    },
                ) => Message::Mouse(mouse),
                input::Event::Resize(..) => Message::Resized,
                _ => continue,
            };
            if sender.send(message).is_err() {
                return;
            }
        }
        let _ = sender.send(Message::Signal(SIGHUP));
    });
}
