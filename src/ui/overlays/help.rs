//! The keys, and what the marks mean.

use ratatui::layout::{Constraint, Rect};

use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, Keymap};
use crate::ui::page::{List, Reaction, ScreenPage};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::text_view::{TextContent, TextView};
use crate::units;

const WIDTH: u16 = 80;

struct HelpOverlay(TextView);

pub fn open(keymap: Keymap) -> Box<dyn ScreenPage> {
    Box::new(HelpOverlay(TextView::new(move |content, _| write(content, keymap))))
}

fn write(content: &mut TextContent, keymap: Keymap) {
    keymap.bindings().for_each(|binding| content.field(binding.label, binding.help));
    content.heading("Mouse");
    content.field("Click", "A tab, a hint, a column to sort by, or a row; again opens it");
    content.field("Wheel", "Move in the box under the pointer");
    if keymap == Keymap::Replay {
        return;
    }
    content.heading("Marks");
    content.field("~", "An estimate from a sample, or an unreliable result");
    content.field(units::UNKNOWN, "Not known: there is no such sensor, or nothing was timed");
    content.field("◆", "The empty kernel, whose time is the cost of any launch");
}

impl ScreenPage for HelpOverlay {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.0]
    }

    fn handle(&mut self, action: Action, _: &Snapshot) -> Option<Reaction> {
        (action == Action::Help).then_some(Reaction::Close)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.0.height(WIDTH.min(area.width)).max(5);
        let area = area.centered(Constraint::Length(WIDTH), Constraint::Length(height));
        canvas.clear(area);
        let version = concat!("cltop ", env!("CARGO_PKG_VERSION"));
        self.0.draw(canvas, area, Border::new(StyleRole::Border, "Keys").top_right(version));
    }
}
