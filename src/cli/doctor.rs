//! `cltop doctor`.

use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use super::Status;
use super::devices::title;
use crate::model::{Problem, text};
use crate::units;
use crate::worker::{self, InstallationReport};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Status> {
    let report = worker::diagnose();
    let InstallationReport { discovery, notes, .. } = &report;
    let out = &mut io::stdout().lock();

    for platform in discovery.platforms.iter().filter(|platform| platform.device_count > 0) {
        let source = report.source(platform.index).map(|source| format!(", from {source}"));
        let heading = format!("Platform {} ({})", platform.index, platform.name);
        write_wrapped(out, "found: ", &(heading + &source.unwrap_or_default()))?;
        for device in discovery.devices.iter().filter(|one| one.id.platform == platform.index) {
            write_wrapped(out, &format!("       {}  ", device.id), &title(device))?;
        }
    }
    notes.iter().try_for_each(|note| write_problem(out, "note", note))?;
    discovery.problems.iter().try_for_each(|problem| write_problem(out, "problem", problem))?;

    let distinct = discovery.devices.iter().filter(|device| device.duplicate_of.is_none());
    let usable = distinct.filter(|device| device.is_usable()).count() as u64;
    let problems = units::plural(discovery.problems.len() as u64, "problem", "problems");
    writeln!(out, "\n{}, {problems}.", units::plural(usable, "usable device", "usable devices"))?;
    Ok(if usable == 0 { Status::FAILED } else { Status::SUCCESS })
}

pub(super) fn write_problem(out: &mut dyn Write, kind: &str, problem: &Problem) -> io::Result<()> {
    writeln!(out, "{kind}: {}", text::line(&problem.source))?;
    write_wrapped(out, "  ", &problem.message)?;
    problem.fix.iter().try_for_each(|fix| write_wrapped(out, "  Fix: ", fix))
}

/// Wraps to the terminal's width with a hanging indent. Piped output stays on one line, for grep.
pub(super) fn write_wrapped(out: &mut dyn Write, prefix: &str, text: &str) -> io::Result<()> {
    let size = io::stdout().is_terminal().then(crossterm::terminal::window_size);
    let columns = size.and_then(Result::ok).map(|size| usize::from(size.columns));
    let available_width = columns.and_then(|columns| columns.checked_sub(prefix.width()));
    let lines = wrap(
        &text::line(text),
        available_width.filter(|&available_width| available_width >= 16).unwrap_or(usize::MAX),
    );
    writeln!(out, "{prefix}{}", lines.join(&format!("\n{}", " ".repeat(prefix.width()))))
}

/// A word is never broken, so that a path or a name can be copied.
fn wrap(text: &str, available_width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut used = 0;
    for word in text.split(' ') {
        used += 1 + word.width();
        match lines.last_mut() {
            Some(line) if used <= available_width => line.extend([" ", word]),
            _ => {
                used = word.width();
                lines.push(word.to_owned());
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_words_by_their_width() {
        assert_eq!(wrap("ab cd 漢字 e toolong f", 5), ["ab cd", "漢字", "e", "toolong", "f"]);
    }
}
