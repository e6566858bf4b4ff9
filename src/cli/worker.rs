//! `cltop worker`, which only cltop itself runs.

use super::Status;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A temporary directory, to remove if cltop is killed
    temp_directory: Option<std::path::PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    crate::worker::serve(args.temp_directory)?;
    Ok(Status::SUCCESS)
}
