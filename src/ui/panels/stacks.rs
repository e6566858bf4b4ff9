//! A native stack, in a document.

use std::sync::Arc;

use crate::model::Stack;
use crate::ui::look::Role;
use crate::ui::widgets::document::Content;

/// The innermost frame first. Those inside the call site belong to bindings, and are faint.
pub fn write(content: &mut Content, stack: &Stack) {
    let site = stack.frames.iter().position(|frame| Some(frame) == stack.site.as_ref());
    for (at, frame) in stack.frames.iter().enumerate() {
        let (role, mark) = match site {
            Some(site) if at == site => (Role::Title, '▸'),
            Some(site) if at < site => (Role::Dim, ' '),
            _ => (Role::Text, ' '),
        };
        content.text(role, &format!("{mark} {frame}"));
        if let Some(path) =
            frame.file.as_ref().or(frame.module.as_ref()).filter(|_| site == Some(at))
        {
            content.text(Role::Dim, &format!("    in {path}"));
        }
    }
    if stack.frames.is_empty() {
        stack.site.iter().for_each(|site| content.text(Role::Title, &format!("▸ {site}")));
        content.text(Role::Dim, "The stack was not kept.");
    }
}

pub fn write_kernels(content: &mut Content, kernels: &[Arc<str>]) {
    content
        .fact("Kernels", if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") });
}
