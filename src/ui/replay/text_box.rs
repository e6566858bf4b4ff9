//! Sections of the report in a box that scrolls.

use ratatui::layout::Rect;

use crate::model::Snapshot;
use crate::replay::sections::{Section, Tone};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::page::List;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::text_view::{TextContent, TextView};

pub struct TextBox(TextView);

impl Default for TextBox {
    fn default() -> Self {
        Self(TextView::new(|_, _| {}))
    }
}

impl TextBox {
    /// The first section's heading is left to the border.
    pub fn show(&mut self, sections: impl Into<Vec<Section>>) {
        let sections: Vec<_> = sections.into();
        let write = move |content: &mut TextContent, _: &Snapshot| {
            for (index, section) in sections.iter().enumerate() {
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
        };
        self.0.set_content(write, &Snapshot::default());
    }

    /// With the border.
    pub fn height(&mut self, width: u16) -> u16 {
        self.0.height(width)
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.0.move_cursor(motion, &Snapshot::default());
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, border: Border) {
        self.0.draw(canvas, area, border);
    }
}

fn role(tone: Tone) -> StyleRole {
    match tone {
        Tone::Plain => StyleRole::Text,
        Tone::Good => StyleRole::Good,
        Tone::Warning => StyleRole::Warning,
        Tone::Bad => StyleRole::Error,
    }
}
