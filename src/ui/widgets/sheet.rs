//! A drilldown that is one document.

use ratatui::layout::Rect;

use super::document::{Content, Document};
use super::frame::Frame;
use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};

struct Sheet {
    border: Role,
    title: String,
    document: Document,
}

pub fn open(
    border: Role,
    title: String,
    author: impl Fn(&mut Content, &Snapshot) + 'static,
) -> Box<dyn Page> {
    Box::new(Sheet { border, title, document: Document::new(author) })
}

impl Page for Sheet {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.document]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.document.draw(canvas, area, Frame::new(self.border, &self.title));
    }
}
