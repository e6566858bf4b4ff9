//! Sections of a replay's report in a box that scrolls.

use super::state::SharedReplay;
use crate::replay::Report;
use crate::replay::sections::{Section, Tone};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_view::TextView;

/// The first section's heading is left to the border.
pub fn new(replay: &SharedReplay, sections: fn(&Report) -> Vec<Section>) -> TextView {
    let replay = replay.clone();
    TextView::new(move |content, _| {
        let Some(report) = replay.report() else { return };
        for (index, section) in sections(&report).iter().enumerate() {
            if index > 0 {
                content.heading(&section.heading);
            }
            for (label, tone, text) in &section.rows {
                match label.is_empty() {
                    true => content.text(role(*tone), text),
                    false => content.styled_field(role(*tone), label, text),
                }
            }
        }
    })
}

fn role(tone: Tone) -> StyleRole {
    match tone {
        Tone::Plain => StyleRole::Text,
        Tone::Good => StyleRole::Good,
        Tone::Warning => StyleRole::Warning,
        Tone::Bad => StyleRole::Error,
    }
}
