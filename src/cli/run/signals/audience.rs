//! Works out who else got each signal that cltop got, from what the witnesses saw.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

/// A scheduler signals a job's processes one by one, in any order. Deliveries that are this close
/// count as one sending.
pub const WINDOW: Duration = Duration::from_millis(250);
pub const STOP_SIGNALS: [c_int; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// Who a signal was sent to. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Cltop,
    /// cltop's process group.
    Group,
    /// Every process, whatever its group.
    Job,
}

/// A signal that cltop got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Arrival {
    pub signal: c_int,
    /// `si_code`.
    pub code: c_int,
    pub sender: u32,
    /// What `sigqueue` sent with it.
    pub value: u64,
}

/// A signal that the witness for an audience got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sighting {
    pub signal: c_int,
    pub audience: Audience,
}

struct Waiting {
    arrival: Arrival,
    seen_by: Vec<Audience>,
    due: Instant,
}

/// Pairs arrivals with sightings. Whichever comes first waits [`WINDOW`] for the other.
#[derive(Default)]
pub struct Pairing {
    waiting: Vec<Waiting>,
    early: Vec<(Sighting, Instant)>,
}

impl Pairing {
    /// Takes all that has been read. The arrivals must have been read after the sightings.
    pub fn add(&mut self, arrivals: &[Arrival], sightings: &[Sighting], now: Instant) {
        arrivals.iter().for_each(|&arrival| self.arrive(arrival, now));
        for (index, &sighting) in sightings.iter().enumerate() {
            if is_queued(sighting.signal) || !sightings[..index].contains(&sighting) {
                self.sight(sighting, now);
            }
        }
    }

    fn arrive(&mut self, arrival: Arrival, now: Instant) {
        // As in Linux. A stop that was passed on after its SIGCONT would never end.
        self.waiting.retain(|earlier| !are_opposite(earlier.arrival.signal, arrival.signal));
        let mut seen_by = Vec::new();
        self.early.retain(|(Sighting { signal, audience }, _)| {
            let is_match = *signal == arrival.signal && !seen_by.contains(audience);
            seen_by.extend(is_match.then_some(*audience));
            !is_match
        });
        self.waiting.push(Waiting { arrival, seen_by, due: now + WINDOW });
    }

    /// A standard signal merges with others of its number that wait, as in Linux. So `timeout`,
    /// which signals its child and then the group, ends in one delivery.
    fn sight(&mut self, sighting: Sighting, now: Instant) {
        let mut is_paired = false;
        self.waiting.retain_mut(|waiting| {
            if waiting.arrival.signal != sighting.signal
                || waiting.seen_by.contains(&sighting.audience)
            {
                return true;
            }
            if std::mem::replace(&mut is_paired, true) {
                return is_queued(sighting.signal);
            }
            waiting.seen_by.push(sighting.audience);
            true
        });
        self.early.extend((!is_paired).then_some((sighting, now + WINDOW)));
    }

    pub fn is_holding(&self, signal: c_int) -> bool {
        self.waiting.iter().any(|waiting| waiting.arrival.signal == signal)
    }

    /// When [`Self::settle`] next has something to do.
    pub fn next_due(&self) -> Option<Instant> {
        let sightings = self.early.iter().map(|&(_, due)| due);
        self.waiting.iter().map(|waiting| waiting.due).chain(sightings).min()
    }

    /// The arrivals whose wait is over, in order. All that was sent before `read_at` must have
    /// been added, so that a stopped or starved process is not taken for one that got nothing.
    pub fn settle(&mut self, read_at: Instant) -> Vec<(Arrival, Audience)> {
        self.early.retain(|&(_, due)| due > read_at);
        let over = self.waiting.extract_if(.., |waiting| waiting.due <= read_at);
        over.map(|Waiting { arrival, seen_by, .. }| {
            (arrival, seen_by.into_iter().max().unwrap_or(Audience::Cltop))
        })
        .collect()
    }
}

/// Linux delivers a real-time signal as often as it is sent.
fn is_queued(signal: c_int) -> bool {
    signal >= libc::SIGRTMIN()
}

fn are_opposite(one: c_int, other: c_int) -> bool {
    one == SIGCONT && STOP_SIGNALS.contains(&other)
        || other == SIGCONT && STOP_SIGNALS.contains(&one)
}

#[cfg(test)]
mod tests {
    use libc::{SIGTERM, SIGUSR1};

    use super::Audience::{Cltop, Group, Job};
    use super::*;

    /// Each step is a time in tenths of the window, a signal, and the processes that then get it:
    /// cltop, or an audience's witness.
    fn settled(steps: &[(u32, c_int, &[Audience])]) -> Vec<(c_int, Audience)> {
        let (mut pairing, start, mut all) = (Pairing::default(), Instant::now(), Vec::new());
        for &(tenths, signal, receivers) in steps {
            let now = start + WINDOW * tenths / 10;
            all.extend(pairing.settle(now));
            let (own, witnesses): (Vec<_>, Vec<_>) =
                receivers.iter().partition(|&&receiver| receiver == Cltop);
            let arrivals = vec![Arrival { signal, ..Arrival::default() }; own.len()];
            let sightings = witnesses.into_iter().map(|audience| Sighting { signal, audience });
            pairing.add(&arrivals, &Vec::from_iter(sightings), now);
        }
        while let Some(due) = pairing.next_due() {
            all.extend(pairing.settle(due));
        }
        all.into_iter().map(|(arrival, audience)| (arrival.signal, audience)).collect()
    }

    #[test]
    fn any_series_of_sendings_in_any_order_of_delivery_is_told_apart() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut steps, mut sent) = (Vec::new(), Vec::new());
            for number in 0..5 {
                let signal = [SIGTERM, SIGUSR1, libc::SIGRTMIN()][random.usize(..3)];
                let receivers = &[Cltop, Group, Job][..random.usize(1..=3)];
                sent.push((signal, *receivers.last().unwrap()));
                let at = |random: &mut fastrand::Rng| 20 * number + random.u32(..10);
                steps.extend(receivers.chunks(1).map(|one| (at(&mut random), signal, one)));
            }
            steps.sort_by_key(|&(at, ..)| at);
            assert_eq!(settled(&steps), sent, "{steps:?}");
        }
    }

    #[test]
    fn a_sighting_accounts_for_no_other_signal_and_no_later_one() {
        let after = |tenths, signal| settled(&[(0, SIGTERM, &[Group]), (tenths, signal, &[Cltop])]);
        assert_eq!(after(1, SIGUSR1), [(SIGUSR1, Cltop)]);
        assert_eq!(after(11, SIGTERM), [(SIGTERM, Cltop)]);
        let twice_then_direct =
            settled(&[(0, SIGTERM, &[Cltop, Group, Group]), (1, SIGTERM, &[Cltop])]);
        assert_eq!(twice_then_direct, [(SIGTERM, Group), (SIGTERM, Cltop)]);
    }

    #[test]
    fn standard_signals_merge_and_real_time_ones_are_counted() {
        let like_timeout = |signal| settled(&[(0, signal, &[Cltop]), (1, signal, &[Cltop, Group])]);
        assert_eq!(like_timeout(SIGTERM), [(SIGTERM, Group)]);
        let real_time = libc::SIGRTMIN();
        assert_eq!(like_timeout(real_time), [(real_time, Group), (real_time, Cltop)]);
    }

    #[test]
    fn a_stop_is_not_passed_on_after_the_signal_that_ends_it() {
        let steps = [(0, SIGTSTP, &[Cltop][..]), (1, SIGCONT, &[Cltop, Group])];
        assert_eq!(settled(&steps), [(SIGCONT, Group)]);
    }
}
