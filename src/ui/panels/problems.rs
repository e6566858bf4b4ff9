//! What is wrong with the installation, and how to fix it.

use ratatui::layout::Rect;

use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;

pub fn write(content: &mut Content, snapshot: &Snapshot) {
    for problem in &snapshot.problems {
        content.heading(&problem.source);
        content.marked_fact(Role::Warning, "Problem", &problem.message);
        problem.fix.iter().for_each(|fix| content.fact("Fix", fix));
    }
}

/// Whether the drivers have answered, and there is nothing but problems to show.
pub fn are_all_there_is(snapshot: &Snapshot) -> bool {
    !snapshot.discovering && snapshot.devices.is_empty() && snapshot.processes.is_empty()
}

pub fn draw(document: &mut Document, canvas: &mut Canvas, area: Rect) {
    let frame = match canvas.snapshot.devices.is_empty() {
        true => Frame::new(Role::FindingsBorder, "No OpenCL device")
            .foot_corner("cltop doctor says more"),
        false => Frame::new(Role::FindingsBorder, "Problems"),
    };
    document.draw(canvas, area, frame);
}
