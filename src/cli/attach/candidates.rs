//! `cltop attach` without a pid.

use std::io::{self, Write};

use nix::unistd::geteuid;

use crate::cli::Status;
use crate::report::{Align, Table};
use crate::{sensors, units};

pub fn list() -> anyhow::Result<Status> {
    let mut processes = sensors::opencl_processes();
    processes.sort_by_key(|process| process.pid);
    let mut table = Table::new([
        ("PID", Align::Right),
        ("USER", Align::Left),
        ("CPU", Align::Right),
        ("RESIDENT", Align::Right),
        ("COMMAND", Align::Left),
    ]);
    for process in &processes {
        table.push([
            process.pid.to_string(),
            units::or_unknown(process.user.clone(), |user| user),
            units::or_unknown(process.load_fraction, units::percent),
            units::or_unknown(process.memory_bytes, units::bytes),
            shell_words::join(&process.command),
        ]);
    }
    match processes.is_empty() {
        true => writeln!(io::stderr(), "No process has an OpenCL driver loaded.")?,
        false => write!(io::stdout(), "{table}")?,
    }
    if !geteuid().is_root() {
        writeln!(io::stderr(), "Other users' processes show only with sudo.")?;
    }
    Ok(Status::SUCCESS)
}
