//! Turns what a program writes to a terminal into lines of plain text.

use crate::model::text;

/// Longer lines are split, which bounds the panel's memory and loses nothing.
const MAX_LINE_BYTES: usize = 1000;
const TAB_WIDTH: usize = 8;

#[derive(Default)]
pub struct LineSplitter {
    parser: vte::Parser,
    line: PartialLine,
}

#[derive(Default)]
struct PartialLine {
    text: String,
    /// After a carriage return, the next character starts the line again.
    after_carriage_return: bool,
}

impl LineSplitter {
    /// `bytes` may begin or end inside a character or an escape sequence.
    pub fn feed(&mut self, bytes: &[u8], on_line: impl FnMut(String)) {
        self.parser.advance(&mut LineBuilder { line: &mut self.line, on_line }, bytes);
    }

    pub fn unfinished(&self) -> &str {
        &self.line.text
    }
}

struct LineBuilder<'a, OnLine> {
    line: &'a mut PartialLine,
    on_line: OnLine,
}

impl<OnLine: FnMut(String)> LineBuilder<'_, OnLine> {
    fn end_line(&mut self) {
        (self.on_line)(std::mem::take(self.line).text);
    }
}

/// The trait's default methods ignore escape sequences.
impl<OnLine: FnMut(String)> vte::Perform for LineBuilder<'_, OnLine> {
    fn print(&mut self, character: char) {
        if std::mem::take(&mut self.line.after_carriage_return) {
            self.line.text.clear();
        }
        if self.line.text.len() >= MAX_LINE_BYTES {
            self.end_line();
        }
        self.line.text.push(text::safe(character));
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\n' => self.end_line(),
            b'\r' => self.line.after_carriage_return = true,
            b'\x08' => drop(self.line.text.pop()),
            b'\t' => {
                self.print(' ');
                let column = self.line.text.chars().count();
                (column..column.next_multiple_of(TAB_WIDTH)).for_each(|_| self.print(' '));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut lines, mut all) = (LineSplitter::default(), Vec::new());
        parts.into_iter().for_each(|part| lines.feed(part, |line| all.push(line)));
        all.push(lines.unfinished().to_owned());
        all
    }

    #[test]
    fn escape_codes_go_and_a_progress_bar_keeps_its_last_state() {
        let written = "\x1b[31mréd\x1b[0m\r\n\x1b]0;title\x07a\tb\n10%\r99x\x08%\n\x1b[2J\u{202e}é";
        let expected = ["réd", "a       b", "99%", "?é"];
        assert_eq!(split([written.as_bytes()]), expected);
        assert_eq!(split(written.as_bytes().chunks(1)), expected);
    }

    #[test]
    fn a_long_line_goes_on_in_the_next() {
        let long = "x".repeat(2 * MAX_LINE_BYTES + 1);
        let lines = split([long.as_bytes()]);
        assert_eq!((lines.len(), lines.concat()), (3, long));
    }

    #[test]
    fn any_bytes_give_short_lines_without_controls() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let bytes: Vec<u8> = (0..random.usize(..5000)).map(|_| random.u8(..)).collect();
            for line in split(bytes.chunks(random.usize(1..100))) {
                assert!(line.len() < MAX_LINE_BYTES + 4);
                assert!(!line.chars().any(char::is_control), "{line:?}");
            }
        }
    }
}
