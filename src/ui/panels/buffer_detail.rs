//! One memory object.

use crate::model::Buffer;
use crate::report::{self, Tone};
use crate::ui::page::ScreenPage;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_page;

pub fn open(buffer: &Buffer) -> Box<dyn ScreenPage> {
    let (opened, title) = (buffer.clone(), format!("Buffer #{}", buffer.id));
    text_page::open(StyleRole::BuffersBorder, title, move |document, snapshot| {
        let is_match = |other: &&Buffer| (other.id, other.process) == (opened.id, opened.process);
        let live = snapshot.buffers.iter().find(is_match);
        match live {
            Some(buffer) => document.fact("Age", report::buffer::age(snapshot, buffer)),
            None => document.toned_fact(Tone::Warning, "Age", "It has been released since."),
        }
        report::buffer::write(document, snapshot, live.unwrap_or(&opened));
    })
}
