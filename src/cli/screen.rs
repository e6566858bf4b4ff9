//! What the commands that open the screen share.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::files::file_name;
use super::status::Status;
use crate::config::{Settings, Themes};
use crate::formats::json;
use crate::model::{Event, Snapshot};
use crate::protocol::Plan;
use crate::trace::SavedCapture;
use crate::ui::{Backend, BackendCommand, BaselineSnapshot, LiveTabs, Notice, Screen, TabSet};

/// An MPI launcher may give its ranks a terminal to print to, but never one to read from.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

#[derive(Debug, clap::Args)]
pub struct ThemeArgs {
    /// The colours: dark, light, colorblind, ansi16, mono, aurora, ember, or a theme of your own
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
}

impl ThemeArgs {
    pub fn open(&self, settings: &Settings, tabs: impl TabSet + 'static) -> anyhow::Result<Screen> {
        let themes = Themes::load(settings, self.theme.as_deref())?;
        anyhow::ensure!(
            has_terminal(),
            "the live view needs a terminal; `cltop devices` and `cltop bench` print text or JSON"
        );
        Screen::open(settings, themes, tabs)
    }
}

#[derive(Debug, clap::Args)]
pub struct LiveViewArgs {
    #[command(flatten)]
    theme: ThemeArgs,
    /// Compare kernels and benchmarks with this snapshot
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

impl LiveViewArgs {
    pub fn open(&self, settings: &Settings) -> anyhow::Result<Screen> {
        let load =
            |path: &Path| json::load(path).map(|old| BaselineSnapshot::new(file_name(path), old));
        let baseline = self.baseline.as_deref().map(load).transpose()?.map(Into::into);
        self.theme.open(settings, LiveTabs { baseline })
    }
}

/// The exit status for the signal, if any, that [`Screen::run`] returned.
pub fn status(signal: Option<i32>) -> Status {
    signal.map_or(Status::SUCCESS, Status::from_signal)
}

impl Backend for Collector {
    fn snapshot(&self) -> &Snapshot {
        Collector::snapshot(self)
    }

    fn receive(&mut self, events: Vec<Event>) -> anyhow::Result<()> {
        Collector::receive(self, events)
    }

    fn tick(&mut self) {
        self.refresh();
    }

    fn take_notice(&mut self) -> Option<Notice> {
        let latest = self.attachments.take_reports().pop();
        let latest = latest.or_else(|| self.capturing.take_notice())?;
        Some(latest.map_or_else(Notice::Failed, Notice::Done))
    }

    fn take_saved_capture(&mut self) -> Option<SavedCapture> {
        self.capturing.captures.take_saved()
    }

    fn perform(&mut self, command: BackendCommand) -> Option<Notice> {
        let outcome = match command {
            BackendCommand::Bench { device, is_full } => {
                self.toggle_bench(device, if is_full { Plan::full() } else { Plan::quick() })
            }
            BackendCommand::ToggleAttachment { pid } => {
                self.attachments.toggle(pid, self.store.snapshot())
            }
            BackendCommand::ToggleCapture { process, kernel } => {
                self.capturing.toggle(process, &kernel, self.store.snapshot())
            }
            BackendCommand::ResetStatistics => {
                self.store.tick(crate::model::clock::now());
                self.store.reset_statistics();
                Ok("Counts, timings and peaks start afresh".into())
            }
            // The screen holds the replay that it opens beside the live view.
            BackendCommand::Replay(_) => return None,
        };
        Some(outcome.map_or_else(Notice::Failed, Notice::Done))
    }
}
