//! `cltop run`.

mod check;
mod event_cost;
mod gate;
mod plain;
mod recorder;
mod saving;
mod screen;
mod session;
mod signals;
mod steps;

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::Command;

use super::Status;
use super::capture::CaptureArgs;
use super::screen::{LiveViewArgs, has_terminal};
use super::settings::SettingsArgs;
use super::status::UsageError;
use crate::analysis::findings::Rule;
pub use saving::{PathTemplate, SnapshotSaver};
pub use signals::witness;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Leave the terminal to the program, and print a summary when it ends
    #[arg(long)]
    no_tui: bool,
    /// Time every command instead of a sample, which slows programs of many short kernels
    #[arg(long)]
    exact: bool,
    /// Save a snapshot. %p, %h and %r stand for the program's pid, the host and the MPI or Slurm rank
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit with status 3 if one of these rules has a finding, unless the program itself fails
    #[arg(long, value_name = "RULE,…", value_delimiter = ',', ignore_case = true)]
    fail_on: Vec<Rule>,
    /// Record the whole run as a Chrome trace, for Perfetto. It takes the same placeholders
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    check: check::CheckArgs,
    #[command(flatten)]
    steps: steps::StepArgs,
    #[command(flatten)]
    capture: CaptureArgs,
    #[command(flatten)]
    screen: LiveViewArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Args {
    fn program(&self) -> Command {
        let mut program = Command::new(&self.command[0]);
        program.args(&self.command[1..]);
        self.check.apply(&mut program);
        signals::pass_on_inherited(&mut program);
        program
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let [output, trace] = [&args.output, &args.trace].map(|it| path::absolute(it.as_ref()?).ok());
    if output.is_some() && output == trace {
        return Err(UsageError("-o and --trace name the same file".to_owned()).into());
    }
    match has_terminal() && !args.no_tui {
        true => screen::run(&args),
        false => plain::run(&args),
    }
}
