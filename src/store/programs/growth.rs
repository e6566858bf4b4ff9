//! Follows the rise of what one stack holds, against the process's launches.

use crate::model::{CountAndBytes, Growth};

/// Shorter rises stay out of the snapshot.
const MIN_LISTED_STEPS: u64 = 4;

#[derive(Default)]
pub struct GrowthTracker(Option<Growth>);

impl GrowthTracker {
    /// Takes what is live after a creation, and gives the rise that it is part of.
    pub fn record(&mut self, live: CountAndBytes, launches: u64) -> Option<Growth> {
        self.0.take_if(|growth| live.count <= growth.to.count / 2);
        let growth = self.0.get_or_insert(Growth {
            from: live,
            to: live,
            first_launch: launches,
            last_launch: launches,
            ..Growth::default()
        });
        if live.count > growth.to.count && live.bytes >= growth.to.bytes {
            let pause = launches.saturating_sub(growth.last_launch);
            growth.steps += u64::from(pause > 0);
            growth.longest_pause = growth.longest_pause.max(pause);
            (growth.to, growth.last_launch) = (live, launches);
        }
        self.0.filter(|growth| growth.steps >= MIN_LISTED_STEPS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(count_at: impl Fn(u64) -> u64, launches_at: impl Fn(u64) -> u64) -> Option<u64> {
        let mut tracker = GrowthTracker::default();
        let live = |turn| CountAndBytes { count: count_at(turn), bytes: 0 };
        let rises = (0..100).map(|turn| tracker.record(live(turn), launches_at(turn)));
        Some(Vec::from_iter(rises).pop()??.steps)
    }

    #[test]
    fn a_step_is_a_new_high_after_a_launch() {
        assert_eq!(steps(|turn| turn + 1, |turn| turn), Some(99));
        assert_eq!(steps(|turn| turn + 1, |turn| turn / 10), Some(9));
        assert_eq!(steps(|turn| turn + 1, |_| 5), None);
        assert_eq!(steps(|turn| (turn + 1).min(20), |turn| turn), Some(19));
        assert_eq!(steps(|turn| turn % 30 + 1, |turn| turn), Some(9));
    }
}
