//! A run in the live view. The program's output goes to a panel, and to the terminal afterwards.

use std::io::{self, IsTerminal, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command as Program, Stdio};

use super::Args;
use super::session::Session;
use super::signals::Reach;
use crate::cli::Status;
use crate::config::Settings;
use crate::console::Console;
use crate::model::{Event, ProgramOutput, Snapshot};
use crate::ui::{Backend, BackendCommand, Notice};

pub fn run(args: &Args) -> anyhow::Result<Status> {
    let settings = Settings::load()?;
    let screen = args.look.open(&settings)?;
    let (mut console, terminal) = Console::open(screen.sink())?;
    let program = detached(args.program(), terminal)?;
    let mut session = Session::start(args, &settings, program, Reach::Group, screen.sink())?;
    session.live.store.apply([Event::Printed(ProgramOutput::default())]);

    // A signal that closes the view also reaches the program, whose status is what counts.
    let (outcome, inbox) = screen.run_and_keep_listening(&mut session);
    if let Err(error) = outcome.and_then(|_| keep_long_output(&mut console)) {
        Status::FAILED.despite(&error);
    }
    // After a hang-up there is no terminal to print to, and the run is still to be saved.
    let out = &mut io::stdout();
    let status = session.wait(|patience| {
        let _ = console.print(out);
        inbox.receive(patience)
    })?;
    let _ = console.finish(out);
    session.finish(status)
}

/// The keyboard is cltop's, and in a session of its own the program outlives a killed cltop.
fn detached(mut program: Program, terminal: OwnedFd) -> io::Result<Program> {
    if io::stderr().is_terminal() {
        program.stderr(terminal.try_clone()?);
    }
    program.stdin(Stdio::null()).stdout(terminal);
    // SAFETY: between fork and exec, this makes one system call and allocates nothing.
    unsafe { program.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    Ok(program)
}

fn keep_long_output(console: &mut Console) -> anyhow::Result<()> {
    if let Some(path) = console.save_if_long()? {
        let _ = writeln!(io::stderr(), "cltop: the program's output is in {}", path.display());
    }
    Ok(())
}

impl Backend for Session {
    fn snapshot(&self) -> &Snapshot {
        self.live.snapshot()
    }

    fn receive(&mut self, events: Vec<Event>) -> anyhow::Result<()> {
        self.apply(events)
    }

    fn tick(&mut self) {
        self.refresh();
    }

    fn perform(&mut self, command: BackendCommand) -> Notice {
        if matches!(command, BackendCommand::ResetStatistics) {
            self.live.tick();
            self.gate.remember(&self.live.snapshot().findings);
        }
        self.live.perform(command)
    }

    fn running_program(&self) -> Option<String> {
        self.status().is_none().then(|| self.name.clone())
    }

    fn end_program(&mut self) {
        self.end();
    }

    fn take_notice(&mut self) -> Option<Notice> {
        let status = self.status().filter(|_| !self.has_told_of_end)?;
        self.has_told_of_end = true;
        let text = format!("{} has ended ({status}). 8 shows its output, and q quits.", self.name);
        Some(if status.success() { Notice::Done(text) } else { Notice::Failed(text) })
    }
}
