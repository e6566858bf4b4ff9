//! The names, textures and colours of lanes and spans.

use std::hash::BuildHasher;

use ratatui::style::Style;
use rustc_hash::FxBuildHasher;

use crate::model::{Lane, Span, SpanKind};
use crate::ui::styles::{StyleRole, Styles};
use crate::units;

pub fn lane_name(lane: &Lane) -> String {
    lane.queue.map_or_else(|| "host".to_owned(), |queue| format!("queue {queue}"))
}

pub fn span_title(span: &Span) -> String {
    match span.kind {
        SpanKind::Untimed => format!("{} not timed", units::grouped(span.commands)),
        _ => span.label(),
    }
}

/// Each kind has a texture as well as a colour. Kernels take their colours from their names.
pub fn span_style(styles: &Styles, span: &Span) -> (char, Style) {
    match span.kind {
        SpanKind::Kernel => {
            ('█', styles.series(FxBuildHasher.hash_one(&*span.name) as usize % 1009))
        }
        SpanKind::Transfer => ('▓', styles.style(StyleRole::Submitted)),
        SpanKind::Build => ('▓', styles.style(StyleRole::Queued)),
        SpanKind::Wait => ('▒', styles.style(StyleRole::Wake)),
        SpanKind::Untimed => ('░', styles.style(StyleRole::Dim)),
    }
}
