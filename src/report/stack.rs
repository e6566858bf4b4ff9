//! A call stack.

use super::document::{Document, Tone};
use crate::model::Stack;
use crate::units;

/// Lists the innermost frame first. Frames that are not the user's own are dimmed, and each run of
/// them is one line unless the whole stack is wanted. So is a line that calls itself.
pub fn write(document: &mut Document, stack: &Stack) {
    document.has_stacks = true;
    let with_skipped = document.shows_whole_stacks;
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
            document.paragraph(Tone::Dim, format!("  … {count} frames in libraries"));
        } else if site == Some(run[0]) {
            document.paragraph(Tone::Strong, format!("▸ {frame}{note}"));
            frame.path().inspect(|path| document.paragraph(Tone::Dim, format!("    in {path}")));
        } else {
            let tone = if is_skipped(run[0]) { Tone::Dim } else { Tone::Plain };
            document.paragraph(tone, format!("  {frame}{note}"));
        }
    }
    if stack.frames.is_empty() {
        stack.site.iter().for_each(|site| document.paragraph(Tone::Strong, format!("▸ {site}")));
        document.paragraph(Tone::Dim, "The stack was not kept.");
    }
}
