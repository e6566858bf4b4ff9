//! `cltop completions` and `cltop man`.

use std::io::{self, Write};

use clap::CommandFactory;

use super::{Cli, Status};

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<Status> {
    // clap_complete panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cltop", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::FINE)
}

pub fn man() -> anyhow::Result<Status> {
    clap_mangen::Man::new(Cli::command()).render(&mut io::stdout().lock())?;
    Ok(Status::FINE)
}
