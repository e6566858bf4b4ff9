//! The share of a process's time in which a device worked for it.
//!
//! Queues overlap, so it is the union of their spans. A timed command fills its span. An untimed
//! span has its estimated work spread evenly over it. The spans' loads add, up to full load.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Nanos, Process, ProcessId, Span, SpanKind};

/// Loads are fixed-point, so that a span's load is added and subtracted without rounding.
const FULL_LOAD: i64 = 1 << 20;
/// Queues report late and in any order, so up to this many steps stay unintegrated.
const MAX_STEPS: usize = 8_192;

#[derive(Default)]
pub struct BusyTimes {
    running: FxHashMap<ProcessId, BusyTime>,
    changed: FxHashSet<ProcessId>,
}

impl BusyTimes {
    pub fn add(&mut self, process: ProcessId, span: &Span) {
        if !matches!(span.kind, SpanKind::Wait | SpanKind::Build) {
            self.running.entry(process).or_default().add(span);
            self.changed.insert(process);
        }
    }

    /// Brings the processes that have had commands up to date.
    pub fn summarize(
        &mut self,
        processes: &mut [Process],
        row: impl Fn(ProcessId) -> Option<usize>,
    ) {
        for id in self.changed.drain() {
            if let Some((load, row)) = self.running.get_mut(&id).zip(row(id)) {
                load.write_to(&mut processes[row]);
            }
        }
    }

    /// Writes an ended process's final busy fraction.
    pub fn close(&mut self, process: &mut Process) {
        if let Some(mut load) = self.running.remove(&process.id) {
            load.write_to(process);
        }
    }

    pub fn restart(&mut self, process: &mut Process) {
        self.running.remove(&process.id);
        BusyTime::default().write_to(process);
    }

    /// The process used a device whose times are wrong, so its figure cannot be known.
    pub fn invalidate(&mut self, process: &mut Process) {
        self.running.entry(process.id).or_default().is_invalid = true;
        process.device_busy_fraction = None;
    }
}

#[derive(Default)]
struct BusyTime {
    /// Changes of the load, after `settled`.
    steps: Vec<(Nanos, i64)>,
    settled: Integral,
    first_start: Option<Nanos>,
    last_end: Nanos,
    has_timed_span: bool,
    is_invalid: bool,
}

/// The busy time up to a moment.
#[derive(Default, Clone, Copy)]
struct Integral {
    until: Nanos,
    load: i64,
    busy_ns: f64,
}

impl Integral {
    fn step(self, &(at, change): &(Nanos, i64)) -> Self {
        let share = self.load.min(FULL_LOAD) as f64 / FULL_LOAD as f64;
        let busy_ns = self.busy_ns + (at - self.until) as f64 * share;
        Self { until: at, load: self.load + change, busy_ns }
    }
}

impl BusyTime {
    fn add(&mut self, span: &Span) {
        let (start, end) = (span.start_ns, span.end_ns.max(span.start_ns));
        let first = self.first_start.map_or(start, |first| first.min(start));
        (self.first_start, self.last_end) = (Some(first), self.last_end.max(end));
        let share = match span.kind {
            SpanKind::Untimed => span.busy_ns.unwrap_or(0) as f64 / (end - start).max(1) as f64,
            _ => 1.0,
        };
        self.has_timed_span |= span.kind != SpanKind::Untimed;

        // The part of a span before the kept steps is assumed to overlap others at the average
        // rate.
        let Integral { until, busy_ns, .. } = &mut self.settled;
        if start < *until {
            let idle_share = 1.0 - *busy_ns / (*until - first) as f64;
            *busy_ns += (end.min(*until) - start) as f64 * share.min(1.0) * idle_share;
        }
        let load = (share.min(1.0) * FULL_LOAD as f64) as i64;
        self.steps.extend([(start.max(*until), load), (end.max(*until), -load)]);
        if self.steps.len() >= MAX_STEPS {
            self.steps.sort_by_key(|&(at, _)| at);
            self.settled = self.steps[..MAX_STEPS / 2].iter().fold(self.settled, Integral::step);
            self.steps.drain(..MAX_STEPS / 2);
        }
    }

    fn write_to(&mut self, process: &mut Process) {
        process.device_busy_fraction = self.fraction();
        process.first_command_ns = self.first_start;
        process.last_command_ns = self.first_start.and(Some(self.last_end));
    }

    fn fraction(&mut self) -> Option<f64> {
        let elapsed = self.last_end - self.first_start?;
        self.steps.sort_by_key(|&(at, _)| at);
        let busy_ns = self.steps.iter().fold(self.settled, Integral::step).busy_ns;
        let is_known = self.has_timed_span && !self.is_invalid && elapsed > 0;
        is_known.then(|| (busy_ns / elapsed as f64).clamp(0.0, 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timed(start_ns: Nanos, end_ns: Nanos) -> Span {
        Span { start_ns, end_ns, ..Span::default() }
    }

    fn untimed(start_ns: Nanos, end_ns: Nanos, busy_ns: Nanos) -> Span {
        Span { kind: SpanKind::Untimed, busy_ns: Some(busy_ns), ..timed(start_ns, end_ns) }
    }

    fn fraction(spans: impl IntoIterator<Item = Span>) -> Option<f64> {
        let mut load = BusyTime::default();
        spans.into_iter().for_each(|span| load.add(&span));
        load.fraction()
    }

    #[test]
    fn an_untimed_stretch_counts_for_its_estimate_and_never_for_more_than_its_length() {
        assert_eq!(fraction([timed(0, 20), untimed(20, 100, 20)]), Some(0.4));
        assert_eq!(fraction([timed(0, 20), untimed(50, 100, 70)]), Some(0.7));
        assert_eq!(fraction([untimed(0, 100, 50)]), None);
    }

    #[test]
    fn overlapping_spans_in_rough_order_give_their_union() {
        let mut random = fastrand::Rng::with_seed(10);
        let mut is_busy = vec![false; 1_000_000];
        let mut spans = vec![timed(0, 0), timed(1_000_000, 1_000_000)];
        for turn in 0..30_000 {
            let start = turn * 33 + random.usize(..5_000);
            let end = start + random.usize(..40);
            is_busy[start..end].fill(true);
            spans.push(timed(start as u64, end as u64));
        }
        let truth = is_busy.iter().filter(|&&is_busy| is_busy).count() as f64 / 1e6;
        assert_eq!(fraction(spans), Some(truth));
    }

    #[test]
    fn a_long_command_that_is_reported_last_still_covers_its_time() {
        let short = (0..50_000).map(|turn| timed(turn * 10, turn * 10 + 1));
        let fraction = fraction(short.chain([timed(0, 500_000)])).unwrap();
        assert!(fraction > 0.999, "{fraction}");
    }
}
