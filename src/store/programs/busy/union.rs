//! The time in which any of a process's queues worked.
//!
//! A timed command fills its span. An untimed span has its estimated work spread evenly over it,
//! at moments that are taken to be independent of the other queues'.

use crate::model::{Nanos, Span, SpanKind};

/// The shares of time that spans leave idle multiply, so their logarithms add. They are fixed-point
/// with this unit, so that a span's is added and subtracted without rounding.
const LOAD_UNIT: f64 = (1_u64 << 32) as f64;
/// For a span that leaves no time idle.
const FULL_LOAD: f64 = 40.0;
/// Queues report late and in any order, so up to this many steps stay unintegrated.
const MAX_STEPS: usize = 8_192;

#[derive(Default)]
pub struct SpanUnion {
    /// Changes of the load, after `settled`.
    steps: Vec<(Nanos, i64)>,
    settled: Integral,
    sum_ns: Nanos,
    first_start: Option<Nanos>,
    last_end: Nanos,
    has_timed_span: bool,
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
        let share = match self.load as f64 / LOAD_UNIT {
            0.0 => 0.0,
            FULL_LOAD.. => 1.0,
            load => 1.0 - (-load).exp(),
        };
        let busy_ns = self.busy_ns + (at - self.until) as f64 * share;
        Self { until: at, load: self.load + change, busy_ns }
    }
}

impl SpanUnion {
    pub fn add(&mut self, span: &Span) {
        let (start, end) = (span.start_ns, span.end_ns.max(span.start_ns));
        let first = self.first_start.map_or(start, |first| first.min(start));
        (self.first_start, self.last_end) = (Some(first), self.last_end.max(end));
        let work_ns = match span.kind {
            SpanKind::Untimed => span.busy_ns.unwrap_or(0).min(end - start),
            _ => end - start,
        };
        let share = work_ns as f64 / (end - start).max(1) as f64;
        self.sum_ns = self.sum_ns.saturating_add(work_ns);
        self.has_timed_span |= span.kind != SpanKind::Untimed;

        // The part of a span before the kept steps is assumed to overlap others at the average
        // rate.
        let Integral { until, busy_ns, .. } = &mut self.settled;
        if start < *until {
            let idle_share = 1.0 - *busy_ns / (*until - first) as f64;
            *busy_ns += (end.min(*until) - start) as f64 * share * idle_share;
        }
        let load = ((-(1.0 - share).ln()).min(FULL_LOAD) * LOAD_UNIT) as i64;
        self.steps.extend([(start.max(*until), load), (end.max(*until), -load)]);
        if self.steps.len() >= MAX_STEPS {
            self.steps.sort_by_key(|&(at, _)| at);
            self.settled = self.steps[..MAX_STEPS / 2].iter().fold(self.settled, Integral::step);
            self.steps.drain(..MAX_STEPS / 2);
        }
    }

    /// From the first span's start to the latest end.
    pub fn interval(&self) -> Option<(Nanos, Nanos)> {
        Some((self.first_start?, self.last_end))
    }

    /// `None` until a command has been timed.
    pub fn union_and_sum(&mut self) -> Option<(Nanos, Nanos)> {
        self.steps.sort_by_key(|&(at, _)| at);
        let busy_ns = self.steps.iter().fold(self.settled, Integral::step).busy_ns;
        self.has_timed_span.then(|| ((busy_ns.round() as Nanos).min(self.sum_ns), self.sum_ns))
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
        let mut union = SpanUnion::default();
        spans.into_iter().for_each(|span| union.add(&span));
        let (first, last) = union.interval()?;
        Some(union.union_and_sum()?.0 as f64 / (last - first) as f64)
    }

    #[test]
    fn untimed_stretches_of_two_queues_overlap_by_chance() {
        assert_eq!(fraction([timed(0, 0), untimed(0, 100, 60), untimed(0, 100, 50)]), Some(0.8));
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
