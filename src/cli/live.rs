//! `cltop`: the live view.

mod backend;

use std::path::{Path, PathBuf};

pub use backend::{Live, Scope};

use super::Status;
use crate::config::{Settings, Themes};
use crate::formats::json;
use crate::ui::{Baseline, Screen};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this device alone: an id such as 1:0, `gpu`, `cpu`, or part of a name
    #[arg(short, long)]
    device: Option<String>,
    /// Run no benchmark, and create no OpenCL context, until b is pressed
    #[arg(long)]
    no_bench: bool,
    #[command(flatten)]
    look: ScreenArgs,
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
        let load = |path: &Path| json::load(path).map(|old| Baseline::new(file_name(path), old));
        let baseline = self.baseline.as_deref().map(load).transpose()?;
        Screen::open(settings, Themes::load(settings, self.theme.as_deref())?, baseline)
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let settings = Settings::load()?;
    let screen = args.look.open(&settings)?;
    let scope = Scope {
        device: args.device,
        bench_at_start: settings.bench_at_start && !args.no_bench,
        other_programs: true,
    };
    let mut live = Live::start(&settings, scope, screen.sink())?;
    Ok(status(screen.run(&mut live)?))
}

/// After [`Screen::run`], which says what signal ended it.
pub fn status(signal: Option<i32>) -> Status {
    signal.map_or(Status::FINE, |signal| Status(128 + signal as u8))
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
