//! A report in words, for the screen and for standard output alike.

mod changes;
mod inputs;
mod lines;
mod measurements;
mod outcome;
mod output;

pub use self::changes::{history, tuning};
pub use self::inputs::{buffers, launch, statistics_text};
pub use self::lines::{
    add_hottest_lines, add_line_details, add_line_notes, bars_meaning, lines, listing,
};
pub use self::measurements::evidence;
pub use self::outcome::{faults, result, result_in_brief};
use super::report::Report;
use crate::model::text;
use crate::report::{Document, Tone};

pub fn title(report: &Report) -> String {
    text::line(&format!("{} on {} {}", report.kernel, report.device.id, report.device.name))
}

pub fn verdict(report: &Report) -> Document {
    let mut section = Document::new(report.verdict.title());
    if report.error.is_none() && !report.verdict.reason.is_empty() {
        section.items(Tone::Plain, [&report.verdict.reason]);
    }
    section.facts(Tone::Plain, "try", &report.verdict.advice);
    section
}
