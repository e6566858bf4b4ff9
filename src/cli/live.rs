//! `cltop`: the live view.

use super::collector::{Collector, CollectorOptions};
use super::screen::{self, LiveViewArgs};
use super::status::Status;
use crate::config::Settings;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this device alone: an id such as 1:0, `gpu`, `cpu`, or part of a name
    #[arg(short, long)]
    device: Option<String>,
    /// Run no benchmark, and create no OpenCL context, until b is pressed
    #[arg(long)]
    no_bench: bool,
    #[command(flatten)]
    screen: LiveViewArgs,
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
    Ok(screen::status(signal))
}
