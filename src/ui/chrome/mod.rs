//! What surrounds every page: the tabs, the status, the alerts and the footer.

mod footer;
mod tabs;

use ratatui::layout::Rect;
use ratatui::text::Line;

pub use footer::Footer;

use super::canvas::{self, Canvas};
use super::styles::StyleRole;
use super::tab_set::{Tab, TabSet};
use super::widgets::prose;

const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 10;

/// Draws the tabs, status and alerts. Returns the room for the page and for the footer, unless the
/// terminal is too small.
pub fn draw(
    canvas: &mut Canvas,
    tab_set: &dyn TabSet,
    tabs: &mut [Tab],
    open: usize,
    is_paused: bool,
) -> Option<[Rect; 2]> {
    let (area, styles) = (canvas.buffer.area, canvas.styles);
    let Rect { width, height, .. } = area;
    if width < MIN_WIDTH || height < MIN_HEIGHT {
        let note = format!("Too small: {width}x{height}. cltop needs {MIN_WIDTH}x{MIN_HEIGHT}.");
        prose::note(canvas, area, &note);
        return None;
    }
    let spare = tabs::draw(canvas, Rect { height: 1, ..area }, tabs, open);
    let mut footer = Rect { x: 1, y: height - 1, width: width - 1, height: 1 };
    let fits = |line: &Line| canvas::width(line) <= spare.width;
    let corner =
        |role, text: &str| Line::from(styles.span(role, format!(" {text} "))).right_aligned();
    let [whole, brief] = [false, true].map(|is_brief| match is_paused {
        true => Some(corner(StyleRole::Warning, "PAUSED")),
        false => tab_set.status(canvas, is_brief).map(|(role, text)| corner(role, &text)),
    });
    match whole.zip(brief) {
        Some((status, _) | (_, status)) if fits(&status) => canvas.line(spare, status),
        Some((_, brief)) => {
            footer.width -= canvas::width(&brief).min(width / 3);
            canvas.line(Rect { x: footer.right(), width: width - footer.right(), ..footer }, brief);
        }
        None => {
            let host = canvas.snapshot.host.name.as_ref().map(|name| corner(StyleRole::Dim, name));
            canvas.lines(spare, host.filter(fits));
        }
    }
    let mut alerts = tab_set.alerts(tabs[open].pages.page(canvas.snapshot), canvas);
    alerts.truncate(usize::from(height / 8));
    let body = Rect { y: 1, height: height - 2 - alerts.len() as u16, ..area };
    canvas.lines(Rect { y: body.bottom(), ..area }, alerts);
    Some([body, footer])
}
