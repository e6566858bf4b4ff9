//! What a traced program printed.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The last lines of a program's output. Only the live view of `cltop run` collects them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgramOutput {
    /// How many lines came before `lines`.
    pub earlier_lines: u64,
    /// Plain text, without escape codes.
    pub lines: VecDeque<String>,
    /// What follows the last line break, such as a progress bar.
    pub unfinished_line: String,
}

impl ProgramOutput {
    pub const MAX_LINES: usize = 10_000;

    pub fn push(&mut self, line: String) {
        if self.lines.len() >= Self::MAX_LINES {
            self.lines.pop_front();
            self.earlier_lines = self.earlier_lines.saturating_add(1);
        }
        self.lines.push_back(line);
    }

    /// Adds what was printed next.
    pub fn append(&mut self, next: Self) {
        let Self { earlier_lines, lines, unfinished_line } = next;
        lines.into_iter().for_each(|line| self.push(line));
        self.earlier_lines = self.earlier_lines.saturating_add(earlier_lines);
        self.unfinished_line = unfinished_line;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_its_number_however_the_output_was_cut_into_parts() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut whole, mut numbers) = (ProgramOutput::default(), 0u64..);
        for _ in 0..8 {
            let mut part = ProgramOutput::default();
            let lines = numbers.by_ref().take(random.usize(1..2 * ProgramOutput::MAX_LINES));
            lines.for_each(|number| part.push(number.to_string()));
            whole.append(part);
            assert!(whole.lines.len() <= ProgramOutput::MAX_LINES);
            assert!(
                whole.lines.iter().zip(whole.earlier_lines..).all(|(a, b)| *a == b.to_string())
            );
        }
    }
}
