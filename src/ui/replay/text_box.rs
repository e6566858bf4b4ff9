//! Sections of a replay's report in a box that scrolls.

use super::state::SharedReplay;
use crate::replay::Report;
use crate::report::Document;
use crate::ui::widgets::text_view::TextView;

/// The first section's heading is left to the border.
pub fn new(replay: &SharedReplay, build: fn(&Report) -> Document) -> TextView {
    let replay = replay.clone();
    TextView::new(move |document, _| {
        if let Some(report) = replay.report() {
            *document = build(&report).titled("");
        }
    })
}
