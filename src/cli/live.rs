//! `cltop`: the live view.

use std::path::{Path, PathBuf};

use super::Status;
use super::collector::{Collector, CollectorOptions};
use super::files::file_name;
use crate::config::{Settings, Themes};
use crate::formats::json;
use crate::model::{Event, Snapshot};
use crate::protocol::Plan;
use crate::ui::{Backend, BackendCommand, BaselineSnapshot, Notice, Screen};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this device alone: an id such as 1:0, `gpu`, `cpu`, or part of a name
    #[arg(short, long)]
    device: Option<String>,
    /// Run no benchmark, and create no OpenCL context, until b is pressed
    #[arg(long)]
    no_bench: bool,
    #[command(flatten)]
    screen: ScreenArgs,
}

/// The options of every command that opens the screen.
#[derive(Debug, clap::Args)]
pub struct ScreenArgs {
    /// The colours: dark, light, colorblind, ansi16, mono, aurora, ember, or a theme of your own
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Compare kernels and benchmarks with this snapshot
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

impl ScreenArgs {
    pub fn open(&self, settings: &Settings) -> anyhow::Result<Screen> {
        let load =
            |path: &Path| json::load(path).map(|old| BaselineSnapshot::new(file_name(path), old));
        let baseline = self.baseline.as_deref().map(load).transpose()?;
        Screen::open(settings, Themes::load(settings, self.theme.as_deref())?, baseline)
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let settings = Settings::load()?;
    let screen = args.screen.open(&settings)?;
    let options = CollectorOptions {
        device: args.device,
        bench_at_start: settings.bench_at_start && !args.no_bench,
        other_programs: true,
    };
    let mut collector = Collector::start(&settings, options, screen.sink())?;
    let signal = screen.run(&mut collector)?;
    collector.finish_captures();
    Ok(status(signal))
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
        Collector::tick(self);
    }

    fn take_notice(&mut self) -> Option<Notice> {
        let latest = self.attachments.take_reports().pop();
        let latest = latest.or_else(|| self.capturing.take_notice())?;
        Some(latest.map_or_else(Notice::Failed, Notice::Done))
    }

    fn perform(&mut self, command: BackendCommand) -> Notice {
        match command {
            BackendCommand::Bench { device, is_full } => {
                let plan = if is_full { Plan::full() } else { Plan::quick() };
                self.toggle_bench(device, plan).map_or_else(Notice::Failed, Notice::Done)
            }
            BackendCommand::ToggleAttachment { pid } => {
                let toggled = self.attachments.toggle(pid, self.store.snapshot());
                toggled.map_or_else(Notice::Failed, Notice::Done)
            }
            BackendCommand::ToggleCapture { process, kernel } => {
                let toggled = self.capturing.toggle(process, &kernel, self.store.snapshot());
                toggled.map_or_else(Notice::Failed, Notice::Done)
            }
            BackendCommand::ResetStatistics => {
                self.store.tick(crate::model::clock::now());
                self.store.reset_statistics();
                Notice::Done("Counts, timings and peaks start afresh".into())
            }
        }
    }
}
