//! `cltop export`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::status::UsageError;
use super::{Status, files};
use crate::formats::export::Format;
use crate::formats::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Snapshots; several are merged
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    if let Some(path) = &args.output {
        refuse_to_replace_an_input(path, &args.files)?;
        output::check_writable(path)?;
    }
    let snapshot = files::open(&args.files)?;
    match &args.output {
        Some(path) => output::write(path, |out| args.format.write(out, &snapshot))?,
        None => {
            let mut out = BufWriter::new(io::stdout().lock());
            args.format.write(&mut out, &snapshot)?;
            out.flush()?;
        }
    }
    Ok(Status::SUCCESS)
}

/// Converting and merging both leave things out, so the input would be lost.
fn refuse_to_replace_an_input(output: &Path, inputs: &[PathBuf]) -> Result<(), UsageError> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    match inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        true => {
            Err(UsageError(format!("{} is also an input; give -o another name", output.display())))
        }
        false => Ok(()),
    }
}
