//! Collects what a process's waits and timestamps say about its untimed commands.

use crate::model::{Nanos, Span, SpanKind, WaitEvidence};

#[derive(Default)]
pub struct WaitLedger {
    /// What no row has been given yet.
    news: Option<WaitEvidence>,
    /// The untimed commands that have been in a run of known length.
    bounded_commands: u64,
}

impl WaitLedger {
    pub fn add_unexplained(&mut self, ns: Nanos) {
        let news = self.news.get_or_insert_default();
        news.unexplained_ns = news.unexplained_ns.saturating_add(ns);
    }

    pub fn add_span(&mut self, span: &Span) {
        if span.kind == SpanKind::Untimed {
            let news = self.news.get_or_insert_default();
            let spare_ns = span.length().saturating_sub(span.busy_ns.unwrap_or(0));
            news.room_ns = news.room_ns.saturating_add(spare_ns);
            self.bounded_commands = self.bounded_commands.saturating_add(span.commands);
        }
    }

    /// Counts may arrive after the runs that they were in, so they are news too.
    pub fn note_count(&mut self) {
        self.news.get_or_insert_default();
    }

    /// What has come since the last call. `untimed` counts the process's untimed commands.
    pub fn take_news(&mut self, untimed: impl FnOnce() -> u64) -> Option<WaitEvidence> {
        let news = self.news.take()?;
        let bounded_share = self.bounded_commands as f64 / untimed().max(1) as f64;
        Some(WaitEvidence { bounded_share, ..news })
    }
}
