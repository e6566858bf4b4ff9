//! What surrounds every panel: the tabs, the alerts and the footer.

mod alerts;
mod footer;
mod status;
mod tabs;

use ratatui::layout::Rect;
use ratatui::text::Line;

pub use footer::Footer;

use super::canvas::Canvas;
use super::styles::StyleRole;
use super::widgets::prose;

const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 10;

/// Draws the tabs, status and alerts. Returns the room for the panel and for the footer, unless the
/// terminal is too small.
pub fn draw_chrome(canvas: &mut Canvas, panel: usize, is_paused: bool) -> Option<[Rect; 2]> {
    let area = canvas.buffer.area;
    let Rect { width, height, .. } = area;
    if width < MIN_WIDTH || height < MIN_HEIGHT {
        let note = format!("Too small: {width}x{height}. cltop needs {MIN_WIDTH}x{MIN_HEIGHT}.");
        prose::note(canvas, area, &note);
        return None;
    }
    let spare = tabs::draw(canvas, Rect { height: 1, ..area }, panel);
    let mut footer = Rect { x: 1, y: height - 1, width: width - 1, height: 1 };
    match status::line(canvas, is_paused, false).zip(status::line(canvas, is_paused, true)) {
        Some((status, _)) if status.width() <= spare.width.into() => canvas.line(spare, status),
        Some((_, status)) => {
            footer.width -= super::canvas::width(&status).min(width / 3);
            canvas
                .line(Rect { x: footer.right(), width: width - footer.right(), ..footer }, status);
        }
        None => {
            let host = canvas
                .snapshot
                .host
                .name
                .as_ref()
                .filter(|name| name.len() + 2 <= spare.width.into());
            let host = host.map(|name| canvas.styles.span(StyleRole::Dim, format!("{name} ")));
            canvas.line(spare, Line::from_iter(host).right_aligned());
        }
    }
    let mut alerts = alerts::lines(canvas.snapshot, canvas.styles, width);
    alerts.truncate(usize::from(height / 8));
    let body = Rect { y: 1, height: height - 2 - alerts.len() as u16, ..area };
    canvas.lines(Rect { y: body.bottom(), ..area }, alerts);
    Some([body, footer])
}
