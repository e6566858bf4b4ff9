//! What is wrong with the installation, and how to fix it.

use crate::ui::prelude::*;

/// Whether the drivers have answered, and there is nothing but problems to show.
pub fn fill_the_panel(snapshot: &Snapshot) -> bool {
    !snapshot.discovering && snapshot.devices.is_empty() && snapshot.processes.is_empty()
}

pub fn draw(text_view: &mut TextView, canvas: &mut Canvas, area: Rect) {
    let border = match canvas.snapshot.devices.is_empty() {
        true => Border::new(StyleRole::FindingsBorder, "No OpenCL device")
            .bottom_right("cltop doctor says more"),
        false => Border::new(StyleRole::FindingsBorder, "Problems"),
    };
    text_view.draw(canvas, area, border);
}
