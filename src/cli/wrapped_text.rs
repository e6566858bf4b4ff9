//! Prints text that is wrapped to the terminal's width.

use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use crate::model::{Problem, text};

pub fn write_problem(out: &mut dyn Write, kind: &str, problem: &Problem) -> io::Result<()> {
    writeln!(out, "{kind}: {}", text::line(&problem.source))?;
    write_wrapped(out, "  ", &problem.message)?;
    problem.fix.iter().try_for_each(|fix| write_wrapped(out, "  Fix: ", fix))
}

/// Wraps to the terminal's width with a hanging indent. Piped output stays on one line, for grep.
pub fn write_wrapped(out: &mut dyn Write, prefix: &str, text: &str) -> io::Result<()> {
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
