//! When the window of `--delay` and `--duration` opens and closes.

use std::time::Duration;

use crate::model::{Event, Nanos, WindowEdge, clock};

#[derive(Debug, Clone, Copy, Default)]
pub struct WindowSchedule {
    opens_at: Option<Nanos>,
    closes_at: Option<Nanos>,
}

impl WindowSchedule {
    /// The delay counts from now.
    pub fn new(delay: Option<Duration>, duration: Option<Duration>) -> Self {
        let after = |start: Nanos, wait: Duration| {
            start.saturating_add(wait.as_nanos().try_into().unwrap_or(Nanos::MAX))
        };
        let start = after(clock::now(), delay.unwrap_or_default());
        let opens_at = delay.filter(|delay| !delay.is_zero()).map(|_| start);
        Self { opens_at, closes_at: duration.map(|duration| after(start, duration)) }
    }

    /// Shortens a pause that would pass the next edge.
    pub fn limit(&self, pause: Duration) -> Duration {
        let left = |at: Nanos| Duration::from_nanos(at.saturating_sub(clock::now()));
        self.opens_at.or(self.closes_at).map_or(pause, |at| pause.min(left(at)))
    }

    /// The edge that is due at `at`, which is when the counters were last read.
    pub fn take_edge(&mut self, at: Nanos) -> Option<Event> {
        let (edge, due) = match self.opens_at {
            Some(_) => (WindowEdge::Open, &mut self.opens_at),
            None => (WindowEdge::Close, &mut self.closes_at),
        };
        due.take_if(|due| *due <= at).map(|_| Event::Window { edge, at })
    }
}
