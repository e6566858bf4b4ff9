//! One process: its ending, time, memory and objects.

use crate::model::Process;
use crate::report::Tone;
use crate::report::process::{self, Depth};
use crate::ui::page::ScreenPage;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_page;

pub fn open(process: &Process) -> Box<dyn ScreenPage> {
    let (id, title) = (process.id, format!("Program {}", process::label(process)));
    text_page::open(StyleRole::Border, title, move |document, snapshot| {
        match snapshot.process(id) {
            Some(listed) => process::write(document, snapshot, listed, Depth::Full),
            None => document.paragraph(Tone::Dim, "This process is no longer listed."),
        }
    })
}
