//! Rows in aligned columns.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::model::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    aligns: Vec<Align>,
    /// The first has the titles.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (titles, aligns) =
            columns.into_iter().map(|(title, align)| (text::line(title), align)).unzip();
        Self { aligns, rows: vec![titles] }
    }

    /// Columns of names on the left, and then columns of figures.
    pub fn of_figures(names: &[&str], figures: &[&str]) -> Self {
        let names = names.iter().map(|&title| (title, Align::Left));
        Self::new(names.chain(figures.iter().map(|&title| (title, Align::Right))))
    }

    /// Takes a cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().map(|cell| text::line(&cell)).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Each column's title and cells. A column whose cells are all empty is left out.
    pub fn columns(&self) -> Vec<(Align, Vec<&str>)> {
        let cells = |index: usize| Vec::from_iter(self.rows.iter().map(|row| row[index].as_str()));
        let columns = self.aligns.iter().enumerate().map(|(index, &align)| (align, cells(index)));
        columns.filter(|(_, cells)| cells[1..].iter().any(|cell| !cell.is_empty())).collect()
    }
}

/// Plain text, with each column as wide as its widest cell. It is nothing if there are no rows.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = vec![String::new(); if self.is_empty() { 0 } else { self.rows.len() }];
        for (align, cells) in self.columns() {
            let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells) {
                let padding = " ".repeat(width - cell.width());
                line.extend(match align {
                    Align::Left => [cell, &padding, "  "],
                    Align::Right => [&padding, cell, "  "],
                });
            }
        }
        lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}
