//! A drilldown that consists of one text view.

use ratatui::layout::Rect;

use super::border::Border;
use super::text_view::TextView;
use crate::model::Snapshot;
use crate::report::Document;
use crate::ui::canvas::Canvas;
use crate::ui::page::{List, ScreenPage};
use crate::ui::styles::StyleRole;

struct TextPage {
    role: StyleRole,
    title: String,
    text_view: TextView,
}

pub fn open(
    role: StyleRole,
    title: String,
    build: impl Fn(&mut Document, &Snapshot) + 'static,
) -> Box<dyn ScreenPage> {
    Box::new(TextPage { role, title, text_view: TextView::new(build) })
}

impl ScreenPage for TextPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.text_view]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.text_view.draw(canvas, area, Border::new(self.role, &self.title));
    }
}
