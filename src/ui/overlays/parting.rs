//! Asks what becomes of a program that is still running when the user quits.

use ratatui::layout::{Constraint, Rect};

use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::effect::Effect;
use crate::ui::keys::Action;
use crate::ui::look::Role;
use crate::ui::page::{List, Page, Reaction};
use crate::ui::widgets::document::Document;
use crate::ui::widgets::frame::Frame;

const WIDTH: u16 = 62;

struct Question {
    title: String,
    answers: Document,
}

pub fn open(program: &str) -> Box<dyn Page> {
    let answers = Document::new(|content, _| {
        content.fact("y", "End it and quit (as does q again)");
        content.fact("n", "Close the view, and wait here for it to finish");
        content.fact("Esc", "Stay");
    });
    Box::new(Question { title: format!("End {program}? It is still running"), answers })
}

impl Page for Question {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.answers]
    }

    fn act(&mut self, action: Action, _: &Snapshot) -> Option<Reaction> {
        let ends_program = match action {
            Action::Yes | Action::Quit => true,
            Action::No => false,
            _ => return None,
        };
        Some(Reaction::Conclude(Effect::Part { ends_program }))
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.answers.height(WIDTH.min(area.width));
        let area = area.centered(Constraint::Length(WIDTH), Constraint::Length(height));
        canvas.clear(area);
        self.answers.draw(canvas, area, Frame::new(Role::FindingsBorder, &self.title));
    }
}
