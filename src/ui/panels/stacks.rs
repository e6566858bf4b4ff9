//! A call stack, as text.

use crate::analysis::sites::UNKNOWN_SITE;
use crate::model::{Caller, Kernel, KernelId, Stack};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_view::TextContent;
use crate::units;

const MAX_CALLERS: usize = 8;

/// Lists the innermost frame first. Frames that are not the user's own are dimmed, and each run of
/// them is one line unless the whole stack is wanted. So is a line that calls itself.
pub fn write(content: &mut TextContent, stack: &Stack) {
    let with_skipped = content.begin_stack();
    let site = stack.site_index();
    // Older snapshots mark no frames, and only those deeper than the site were skipped.
    let is_skipped = |index: usize| stack.frames[index].is_skipped || Some(index) < site;
    let is_hidden = |index: usize| is_skipped(index) && !with_skipped;
    let share_a_line = |&left: &usize, &right: &usize| {
        is_hidden(left) && is_hidden(right) || stack.frames[left] == stack.frames[right]
    };
    let indices: Vec<_> = (0..stack.frames.len()).collect();
    for run in indices.chunk_by(share_a_line) {
        let frame = &stack.frames[run[0]];
        let note = if run.len() > 1 { ", recursively" } else { "" };
        if run.len() > 1 && is_hidden(run[0]) {
            let count = units::grouped(run.len() as u64);
            content.text(StyleRole::Dim, &format!("  … {count} frames in libraries"));
        } else if site == Some(run[0]) {
            content.text(StyleRole::Title, &format!("▸ {frame}{note}"));
            frame.path().inspect(|path| content.text(StyleRole::Dim, &format!("    in {path}")));
        } else {
            let role = if is_skipped(run[0]) { StyleRole::Dim } else { StyleRole::Text };
            content.text(role, &format!("  {frame}{note}"));
        }
    }
    if stack.frames.is_empty() {
        stack.site.iter().for_each(|site| content.text(StyleRole::Title, &format!("▸ {site}")));
        content.text(StyleRole::Dim, "The stack was not kept.");
    }
}

/// The lines that launch a kernel.
pub fn write_callers(content: &mut TextContent, kernel: &Kernel) {
    content.heading("Launched from");
    for Caller { site, launches, total_ns } in kernel.callers.iter().take(MAX_CALLERS) {
        let site = site.as_deref().map_or_else(|| UNKNOWN_SITE.to_owned(), ToString::to_string);
        let [launches, total] = [
            units::plural(*launches, "launch", "launches"),
            units::or_unknown(*total_ns, units::duration),
        ]
        .map(|figure| units::estimate(figure, kernel.is_estimated()));
        content.text(StyleRole::Text, &format!("{site}: {launches}, {total}"));
    }
    if let more @ 1.. = kernel.callers.len().saturating_sub(MAX_CALLERS) {
        content.text(StyleRole::Dim, &format!("and {} more", units::grouped(more as u64)));
    }
}

pub fn write_kernels(content: &mut TextContent, kernels: impl IntoIterator<Item = KernelId>) {
    let kernels: Vec<_> = kernels.into_iter().map(|kernel| kernel.to_string()).collect();
    content
        .field("Kernels", if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") });
}
