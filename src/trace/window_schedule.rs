//! When the window of `--delay` and `--duration` opens and closes.

use std::time::Duration;

use crate::model::{Event, Nanos, WindowEdge, clock};

/// The duration runs from when the window really opens, which is never before the first OpenCL call.
#[derive(Debug, Clone, Copy, Default)]
pub struct WindowSchedule {
    opens_at: Option<Nanos>,
    opened_at: Nanos,
    first_call: Option<Nanos>,
    duration: Option<Nanos>,
}

impl WindowSchedule {
    /// The delay counts from now.
    pub fn new(delay: Option<Duration>, duration: Option<Duration>) -> Self {
        let nanos = |time: Duration| time.as_nanos().try_into().unwrap_or(Nanos::MAX);
        let delay = delay.filter(|delay| !delay.is_zero());
        let opens_at = delay.map(|delay| clock::now().saturating_add(nanos(delay)));
        Self { opens_at, duration: duration.map(nanos), ..Self::default() }
    }

    pub fn note_call(&mut self, at: Nanos) {
        self.first_call.get_or_insert(at);
    }

    fn next_edge(&self) -> Option<Nanos> {
        self.opens_at
            .or_else(|| Some(self.first_call?.max(self.opened_at).saturating_add(self.duration?)))
    }

    /// Shortens a pause that would pass the next edge.
    pub fn limit(&self, pause: Duration) -> Duration {
        let left = |at: Nanos| Duration::from_nanos(at.saturating_sub(clock::now()));
        self.next_edge().map_or(pause, |at| pause.min(left(at)))
    }

    /// The edge that is due at `at`, which is when the counters were last read.
    pub fn take_edge(&mut self, at: Nanos) -> Option<Event> {
        self.next_edge().filter(|&due| due <= at)?;
        let edge = if self.opens_at.take().is_some() {
            self.opened_at = at;
            WindowEdge::Open
        } else {
            self.duration = None;
            WindowEdge::Close
        };
        Some(Event::Window { edge, at })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the edges of a window of 100 pass, if the counters are read every 10 from `first_read`.
    fn edges(opens_at: Option<Nanos>, first_call: Nanos, first_read: Nanos) -> Vec<Nanos> {
        let mut schedule = WindowSchedule { opens_at, duration: Some(100), ..Default::default() };
        let has_edge = |&at: &Nanos| {
            if at >= first_call {
                schedule.note_call(first_call);
            }
            schedule.take_edge(at).is_some()
        };
        (first_read..1000).step_by(10).filter(has_edge).collect()
    }

    #[test]
    fn a_window_keeps_its_length_when_cltop_or_the_program_is_late() {
        assert_eq!(edges(Some(50), 20, 0), [50, 150]);
        assert_eq!(edges(Some(50), 20, 300), [300, 400]);
        assert_eq!(edges(Some(50), 500, 0), [50, 600]);
        assert_eq!(edges(None, 500, 0), [600]);
    }
}
