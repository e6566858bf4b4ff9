//! The keys, and what the marks mean.

use ratatui::layout::{Constraint, Rect};

use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, BINDINGS};
use crate::ui::look::Role;
use crate::ui::page::{List, Page, Reaction};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::units;

const WIDTH: u16 = 80;

struct Help(Document);

pub fn open() -> Box<dyn Page> {
    Box::new(Help(Document::new(write)))
}

fn write(content: &mut Content, _: &Snapshot) {
    BINDINGS.iter().for_each(|binding| content.fact(binding.label, binding.help));
    content.heading("Mouse");
    content.fact("Click", "A tab, a hint, a column to sort by, or a row; again opens it");
    content.fact("Wheel", "Move in the box under the pointer");
    content.heading("Marks");
    content.fact("~", "An estimate from a sample, or an unreliable result");
    content.fact(units::UNKNOWN, "Not known: there is no such sensor, or nothing was timed");
    content.fact("◆", "The empty kernel, whose time is the cost of any launch");
}

impl Page for Help {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.0]
    }

    fn act(&mut self, action: Action, _: &Snapshot) -> Option<Reaction> {
        (action == Action::Help).then_some(Reaction::Close)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.0.height(WIDTH.min(area.width)).max(5);
        let area = area.centered(Constraint::Length(WIDTH), Constraint::Length(height));
        canvas.clear(area);
        let version = concat!("cltop ", env!("CARGO_PKG_VERSION"));
        self.0.draw(canvas, area, Frame::new(Role::Border, "Keys").corner(version));
    }
}
