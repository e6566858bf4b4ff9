//! Columns of plain text.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::model::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// Rows under a heading, each column as wide as its widest cell. Cells stay text on a terminal.
pub struct TextTable<const COLUMNS: usize> {
    aligns: [Align; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> TextTable<COLUMNS> {
    pub fn new(columns: [(&str, Align); COLUMNS]) -> Self {
        let heading = columns.map(|(title, _)| title.to_owned());
        Self { aligns: columns.map(|(_, align)| align), rows: vec![heading] }
    }

    pub fn push(&mut self, row: [String; COLUMNS]) {
        self.rows.push(row.map(|cell| text::line(&cell)));
    }

    /// Writes nothing if there is only the heading.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        for row in &self.rows {
            let cells =
                row.iter().zip(widths).zip(self.aligns).filter(|((_, width), _)| *width > 0);
            let cells = cells.map(|((cell, width), align)| {
                let padding = " ".repeat(width - cell.width());
                match align {
                    Align::Left => format!("{cell}{padding}"),
                    Align::Right => format!("{padding}{cell}"),
                }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_hostile_cells_keep_their_columns() {
        let mut table = TextTable::new([("NAME", Align::Left), ("N", Align::Right)]);
        table.push(["漢字漢".into(), "10".into()]);
        table.push(["a\n\x1b".into(), "2".into()]);
        let mut out = Vec::new();
        table.write(&mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "NAME     N\n漢字漢  10\na ?      2\n");
    }
}
