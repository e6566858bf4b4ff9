//! On quitting, asks whether to end a traced program that is still running.

use ratatui::layout::Constraint;

use crate::ui::effect::Effect;
use crate::ui::prelude::*;

const WIDTH: u16 = 62;

struct ConfirmQuit {
    title: String,
    answers: TextView,
}

pub fn open(program: &str) -> Box<dyn ScreenPage> {
    let answers = TextView::new(|document, _| {
        document.fact("y", "End it and quit (as does q again)");
        document.fact("n", "Close the view, and wait here for it to finish");
        document.fact("Esc", "Stay");
    });
    Box::new(ConfirmQuit { title: format!("End {program}? It is still running"), answers })
}

impl ScreenPage for ConfirmQuit {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.answers]
    }

    fn handle(&mut self, action: Action, _: &Snapshot) -> Option<Reaction> {
        let ends_program = match action {
            Action::Yes | Action::Quit => true,
            Action::No => false,
            _ => return None,
        };
        Some(Reaction::CloseWith(Effect::QuitConfirmed { ends_program }))
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.answers.height(WIDTH.min(area.width));
        let area = area.centered(Constraint::Length(WIDTH), Constraint::Length(height));
        canvas.clear(area);
        self.answers.draw(canvas, area, Border::new(StyleRole::FindingsBorder, &self.title));
    }
}
