//! The names of lanes and spans.

use crate::model::{Lane, Span, SpanKind};
use crate::units;

pub fn lane_name(lane: &Lane) -> String {
    lane.queue.map_or_else(|| "host".to_owned(), |queue| format!("queue {queue}"))
}

pub fn span_title(span: &Span) -> String {
    match span.subject() {
        SpanKind::Untimed => format!("{} not timed", units::grouped(span.commands)),
        _ => span.label(),
    }
}
