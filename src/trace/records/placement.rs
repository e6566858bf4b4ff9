//! Estimates when each command of an untimed run started.
//!
//! The commands run in order, each for its series' usual time, and none before it was enqueued.
//! Each is preceded by the same gap, the largest that lets the last one finish in time. That is
//! the launch latency if the device kept up, and an even share of the slack if it did not.

use crate::model::{Nanos, Span};

/// What is known of the time around a run.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub start: Nanos,
    pub end: Nanos,
    pub longest_gap: Nanos,
}

/// Gives each span a start and an end from its `queued_ns` and `busy_ns`. Returns the gap.
pub fn place(spans: &mut [Span], Bounds { start, end, longest_gap }: Bounds) -> Nanos {
    let ready = |span: &Span| span.queued_ns.unwrap_or(start).max(start).min(end);
    let (mut gap, mut scale, mut work) = (longest_gap as f64, 1.0_f64, 0.0);
    // Whatever ends the run follows a gap too.
    for (span, gaps) in spans.iter().rev().zip(2_u32..) {
        work += span.busy_ns.unwrap_or(0) as f64;
        let room = (end - ready(span)) as f64;
        gap = gap.min((room - work) / f64::from(gaps));
        if work > room {
            scale = scale.min(room / work);
        }
    }
    let mut free_from = 0.0_f64;
    for span in spans {
        let from = free_from.max(ready(span).saturating_sub(start) as f64) + gap.max(0.0);
        free_from = from + span.busy_ns.unwrap_or(0) as f64 * scale;
        let at = |offset: f64| start.saturating_add(offset as Nanos).min(end);
        (span.start_ns, span.end_ns) = (at(from), at(free_from));
        span.busy_ns = span.busy_ns.map(|_| span.length());
    }
    gap as Nanos
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(commands: &[(Nanos, Nanos)], end: Nanos, longest_gap: Nanos) -> Vec<[Nanos; 2]> {
        let span = |&(queued, usual): &(Nanos, Nanos)| Span {
            queued_ns: Some(queued),
            busy_ns: Some(usual),
            ..Span::default()
        };
        let mut spans: Vec<_> = commands.iter().map(span).collect();
        place(&mut spans, Bounds { start: 0, end, longest_gap });
        spans.iter().map(|span| [span.start_ns, span.end_ns]).collect()
    }

    #[test]
    fn a_device_that_keeps_up_follows_the_host_and_one_that_is_behind_shares_the_slack() {
        assert_eq!(placed(&[(0, 10), (500, 10)], 1000, 5), [[5, 15], [505, 515]]);
        assert_eq!(placed(&[(0, 10), (1, 30)], 100, 99), [[20, 30], [50, 80]]);
        assert_eq!(placed(&[(0, 100), (1, 300)], 200, 99), [[0, 50], [50, 200]]);
    }

    #[test]
    fn commands_never_overlap_start_early_or_end_late() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..500 {
            let mut now = 0;
            let mut command = |_| {
                now += random.u64(..300);
                (now, random.u64(..400))
            };
            let commands: Vec<_> = (0..20).map(&mut command).collect();
            let end = now + random.u64(..2_000);
            let spans = placed(&commands, end, random.u64(..500));
            assert!(spans.as_flattened().iter().chain([&end]).is_sorted(), "{spans:?}");
            assert!(spans.iter().zip(&commands).all(|(span, (queued, _))| span[0] >= *queued));
        }
    }
}
