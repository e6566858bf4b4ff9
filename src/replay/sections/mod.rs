//! A report in words, for the screen and for standard output alike.

mod changes;
mod inputs;
mod measurements;
mod outcome;
mod output;

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

pub use self::changes::{history, tuning};
pub use self::inputs::{buffers, launch, statistics_text};
pub use self::measurements::evidence;
pub use self::outcome::{faults, result};
use super::report::Report;
use crate::model::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

/// It is left out if it has no rows.
#[derive(Debug, Clone)]
pub struct Section {
    pub heading: String,
    /// A row without a label is a paragraph.
    pub rows: Vec<(String, Tone, String)>,
}

impl Section {
    fn new(heading: &str) -> Self {
        Self { heading: heading.to_owned(), rows: Vec::new() }
    }

    fn toned(&mut self, label: &str, tone: Tone, text: impl Into<String>) {
        self.rows.push((label.to_owned(), tone, text.into()));
    }

    fn add(&mut self, label: &str, text: impl Into<String>) {
        self.toned(label, Tone::Plain, text);
    }

    /// Adds the row if there is a value.
    fn known<T>(&mut self, label: &str, value: Option<T>, format: impl FnOnce(T) -> String) {
        self.rows.extend(value.map(|value| (label.to_owned(), Tone::Plain, format(value))));
    }
}

pub fn write(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    for Section { heading, rows } in sections.iter().filter(|it| !it.rows.is_empty()) {
        writeln!(out, "\n{}", text::line(heading))?;
        let width = rows.iter().map(|row| text::line(&row.0).width()).max().unwrap_or(0);
        for (label, _, value) in rows {
            let mut label = text::line(label);
            let indent = if label.is_empty() { 0 } else { width + 2 };
            for line in text::lines(value).lines() {
                writeln!(out, "  {label}{}{line}", " ".repeat(indent - label.width()))?;
                label.clear();
            }
        }
    }
    Ok(())
}

pub fn title(report: &Report) -> String {
    text::line(&format!("{} on {} {}", report.kernel, report.device.id, report.device.name))
}

pub fn verdict(report: &Report) -> Section {
    let mut section = Section::new(report.verdict.title());
    if report.error.is_none() && !report.verdict.reason.is_empty() {
        section.add("", &report.verdict.reason);
    }
    report.verdict.advice.iter().for_each(|advice| section.add("try", advice));
    section
}
