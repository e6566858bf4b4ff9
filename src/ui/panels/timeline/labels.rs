//! The names, textures and colours of lanes and spans.

use std::hash::BuildHasher;

use ratatui::style::Style;
use rustc_hash::FxBuildHasher;

use crate::model::{Lane, Span, SpanKind};
use crate::ui::look::{Look, Role};
use crate::units;

pub fn lane_name(lane: &Lane) -> String {
    lane.queue.map_or_else(|| "host".to_owned(), |queue| format!("queue {queue}"))
}

pub fn span_title(span: &Span) -> String {
    match span.kind {
        SpanKind::Untimed => format!("{} not timed", units::grouped(span.commands)),
        _ => span.name.to_string(),
    }
}

/// Each kind has a texture as well as a colour. Kernels take their colours from their names.
pub fn span_style(look: &Look, span: &Span) -> (char, Style) {
    match span.kind {
        SpanKind::Kernel => ('█', look.series(FxBuildHasher.hash_one(&*span.name) as usize % 1009)),
        SpanKind::Transfer => ('▓', look.style(Role::Submitted)),
        SpanKind::Build => ('▓', look.style(Role::Queued)),
        SpanKind::Wait => ('▒', look.style(Role::Wake)),
        SpanKind::Untimed => ('░', look.style(Role::Dim)),
    }
}
