//! Where a program's time went.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::owners;
use crate::analysis::wall_time;
use crate::model::Process;
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::{bars, prose};
use crate::units;

/// In the order of the parts.
const ROLES: [Role; 5] = [Role::Running, Role::Submitted, Role::Queued, Role::Wake, Role::Dim];
const NAME_WIDTH: usize = 16;

pub fn draw(canvas: &mut Canvas, area: Rect, process: Option<&Process>) {
    let look = canvas.look;
    let frame = Frame::new(Role::TimelineBorder, "Where the time went");
    let Some((process, time)) =
        process.and_then(|it| Some((it, wall_time::of(canvas.snapshot, it)?)))
    else {
        let inside = frame.draw(canvas, area);
        let reason = match canvas.snapshot.ranks.is_empty() {
            true => "It is not known until commands have been timed.",
            false => "Open one rank's file alone to see this.",
        };
        return prose::note(canvas, inside, reason);
    };
    let busy = units::or_unknown(process.device_busy_fraction, units::percent);
    let busy = units::estimate(busy, canvas.snapshot.is_sampled(process.id));
    let inside = (frame.summary(units::duration(time.total())).corner(owners::label(process)))
        .foot_corner(format!("device busy {busy}"))
        .draw(canvas, area);
    let has_times = inside.width >= 44;
    let meter = inside.width.saturating_sub(NAME_WIDTH as u16 + if has_times { 16 } else { 7 });
    let part = |((name, part), role): ((&str, u64), Role)| {
        let share = part as f64 / time.total().max(1) as f64;
        let mut line = Line::from(look.ink(Role::Text, format!("{name:NAME_WIDTH$}")));
        line.extend(bars::plain_meter(look, role, share, meter));
        line.push_span(format!("{:>7}", units::estimate(units::percent(share), share >= 0.001)));
        line.extend(has_times.then(|| {
            look.ink(Role::Dim, format!("{:>9}", units::estimate(units::duration(part), part > 0)))
        }));
        line
    };
    canvas.lines(inside, time.parts().into_iter().zip(ROLES).map(part));
}
