//! The bottom row: the keys that do something here, or the filter that is being typed.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::model::DeviceId;
use crate::ui::canvas::{Canvas, width};
use crate::ui::effect::Notice;
use crate::ui::keys::{Action, BINDINGS};
use crate::ui::look::Role;
use crate::ui::panels::is_measuring;
use crate::ui::stack::Stack;
use crate::ui::widgets::prose;

pub struct Footer<'a> {
    pub front: &'a mut Stack,
    pub has_overlay: bool,
    /// The device that `b` is for.
    pub device: Option<DeviceId>,
    pub is_typing: bool,
    pub is_paused: bool,
    pub notice: Option<&'a Notice>,
}

impl Footer<'_> {
    pub fn draw(mut self, canvas: &mut Canvas, row: Rect) {
        if self.is_typing {
            self.draw_filter(canvas, row);
        } else {
            self.draw_hints(canvas, row);
        }
        if let Some(notice) = self.notice {
            draw_notice(canvas, Rect { width: canvas.buffer.area.width - 1, ..row }, notice);
        }
    }

    fn draw_filter(&mut self, canvas: &mut Canvas, row: Rect) {
        let look = canvas.look;
        let Some(list) = self.front.focused(canvas.snapshot) else { return };
        let typed = list.pane().filter.typed().to_owned();
        let prompt = Line::from_iter([
            look.ink(Role::Hotkey, "/"),
            look.ink(Role::Text, format!(" {typed}")),
            look.ink(Role::Accent, "▏"),
        ]);
        let keys = Line::from(look.ink(Role::Dim, "enter keeps it, esc clears it "));
        if prompt.width() + keys.width() < row.width.into() {
            canvas.line(row, keys.right_aligned());
        }
        canvas.line(row, prompt);
    }

    fn draw_hints(&mut self, canvas: &mut Canvas, row: Rect) {
        let (look, snapshot) = (canvas.look, canvas.snapshot);
        let mut hints = Vec::new();
        for binding in BINDINGS {
            let (Some(hint), action) = (&binding.hint, binding.action()) else { continue };
            let own = self.front.page(snapshot).hints().iter().find(|&&(own, _)| own == action);
            let word = match (action, own, hint.word) {
                (Action::Bench | Action::FullBench | Action::Pause, ..)
                    if canvas.file.is_some() =>
                {
                    continue;
                }
                (_, Some(&(_, word)), _) => word,
                (_, _, None) => continue,
                (Action::ZoomIn, ..) if self.has_overlay || !canvas.has_chart => continue,
                (Action::Back, ..) if self.has_overlay => "close",
                _ if !self.front.offers(action, snapshot) => continue,
                (Action::Pause, ..) if self.is_paused => "resume",
                (Action::Bench, ..) if is_measuring(snapshot, self.device) => "cancel",
                (.., Some(word)) => word,
            };
            let word = look.ink(Role::Dim, format!(" {word}"));
            let line = Line::from_iter([look.ink(Role::Hotkey, hint.keys), word]);
            hints.push((
                if own.is_some() { hint.drop_order.min(1) } else { hint.drop_order },
                action,
                line,
            ));
        }
        while hints.iter().map(|(.., line)| width(line) + 2).sum::<u16>() > row.width + 2 {
            let dropped = (0..hints.len()).max_by_key(|&at| hints[at].0);
            hints.remove(dropped.expect("what does not fit is there"));
        }
        let mut x = row.x;
        for (_, action, line) in hints {
            let area = Rect { x, width: width(&line), ..row };
            canvas.line(area, line);
            canvas.buttons.push((area, action));
            x = area.right() + 2;
        }
    }
}

/// It covers the rows above the footer, so that nothing moves.
fn draw_notice(canvas: &mut Canvas, footer: Rect, notice: &Notice) {
    let look = canvas.look;
    let (role, text) = match notice {
        Notice::Done(text) => (Role::Good, text.clone()),
        Notice::Failed(text) => (Role::Error, format!("! {text}")),
    };
    let rows = prose::wrap(&text, footer.width - 1);
    let height = rows.len().min(4) as u16;
    let area = Rect { y: footer.y - height, height, ..footer };
    let band = Rect { x: 0, width: footer.right(), ..area };
    canvas.clear(band);
    canvas.lines(area, rows.into_iter().map(|row| look.ink(role, row).into()));
    canvas.highlight(band);
}
