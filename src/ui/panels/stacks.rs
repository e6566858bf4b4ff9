//! A native call stack, as text.

use crate::model::{KernelId, Stack};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_view::TextContent;

/// Lists the innermost frame first. Frames deeper than the call site belong to language bindings,
/// and are dimmed.
pub fn write(content: &mut TextContent, stack: &Stack) {
    let site = stack.frames.iter().position(|frame| Some(frame) == stack.site.as_ref());
    for (index, frame) in stack.frames.iter().enumerate() {
        let (role, mark) = match site {
            Some(site) if index == site => (StyleRole::Title, '▸'),
            Some(site) if index < site => (StyleRole::Dim, ' '),
            _ => (StyleRole::Text, ' '),
        };
        content.text(role, &format!("{mark} {frame}"));
        if let Some(path) =
            frame.file.as_ref().or(frame.module.as_ref()).filter(|_| site == Some(index))
        {
            content.text(StyleRole::Dim, &format!("    in {path}"));
        }
    }
    if stack.frames.is_empty() {
        stack.site.iter().for_each(|site| content.text(StyleRole::Title, &format!("▸ {site}")));
        content.text(StyleRole::Dim, "The stack was not kept.");
    }
}

pub fn write_kernels(content: &mut TextContent, kernels: impl IntoIterator<Item = KernelId>) {
    let kernels: Vec<_> = kernels.into_iter().map(|kernel| kernel.to_string()).collect();
    content
        .field("Kernels", if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") });
}
