//! What surrounds every panel: the tabs, the alerts and the footer.

mod alerts;
mod footer;
mod tabs;

use ratatui::layout::Rect;

pub use footer::Footer;

use super::canvas::Canvas;
use super::widgets::prose;

const LEAST_WIDTH: u16 = 40;
const LEAST_HEIGHT: u16 = 10;

/// Draws the tabs and alerts. Returns the room for the panel, unless the terminal is too small.
pub fn draw_around(canvas: &mut Canvas, panel: usize, is_paused: bool) -> Option<Rect> {
    let area = canvas.buffer.area;
    let Rect { width, height, .. } = area;
    if width < LEAST_WIDTH || height < LEAST_HEIGHT {
        let note =
            format!("Too small: {width}x{height}. cltop needs {LEAST_WIDTH}x{LEAST_HEIGHT}.");
        prose::note(canvas, area, &note);
        return None;
    }
    tabs::draw(canvas, Rect { height: 1, ..area }, panel, is_paused);
    let mut alerts = alerts::lines(canvas.snapshot, canvas.look);
    alerts.truncate(usize::from(height / 8));
    let body = Rect { y: 1, height: height - 2 - alerts.len() as u16, ..area };
    canvas.lines(Rect { y: body.bottom(), ..area }, alerts);
    Some(body)
}
