//! `cltop worker`, which only cltop itself runs.

use super::Status;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Status> {
    crate::worker::child::serve()?;
    Ok(Status::FINE)
}
