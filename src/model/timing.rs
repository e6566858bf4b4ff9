//! From the four timestamps of an OpenCL event to the phases of a command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Distribution, Nanos, Sample, StackShares};

/// An event's profiling timestamps as the driver gave them, on the device's clock. 0 is missing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamps {
    pub queued: u64,
    pub submit: u64,
    pub start: u64,
    pub end: u64,
}

impl Timestamps {
    /// Some drivers return 0, 1, 2 and 3 instead of reading a clock.
    pub fn are_placeholders(self) -> bool {
        [self.queued, self.submit, self.start, self.end] == [0, 1, 2, 3]
    }

    /// Each interval is validated separately, since drivers get one wrong and the others right.
    fn interval(self, from: u64, to: u64) -> Option<Nanos> {
        to.checked_sub(from).filter(|_| from != 0 && !self.are_placeholders())
    }

    pub fn queued_ns(self) -> Option<Nanos> {
        self.interval(self.queued, self.submit)
    }

    pub fn submitted_ns(self) -> Option<Nanos> {
        self.interval(self.submit, self.start)
    }

    pub fn running_ns(self) -> Option<Nanos> {
        self.interval(self.start, self.end)
    }
}

/// How long commands spent in each state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Phases {
    /// QUEUED to SUBMIT.
    pub queued: Distribution,
    /// SUBMIT to START.
    pub submitted: Distribution,
    /// START to END.
    pub running: Distribution,
}

impl Phases {
    /// Records the valid intervals, and returns whether all three were valid.
    pub fn record(&mut self, timestamps: Timestamps, weight: u64) -> bool {
        let mut all_valid = true;
        for (phase, interval) in [
            (&mut self.queued, timestamps.queued_ns()),
            (&mut self.submitted, timestamps.submitted_ns()),
            (&mut self.running, timestamps.running_ns()),
        ] {
            match interval {
                Some(duration) => phase.record(duration, weight),
                None => all_valid = false,
            }
        }
        all_valid
    }

    pub fn merge(&mut self, other: &Self) {
        let Self { queued, submitted, running } = other;
        self.queued.merge(queued);
        self.submitted.merge(submitted);
        self.running.merge(running);
    }
}

/// The time that `count` commands took, from the weighted mean of those that were timed.
pub fn estimate_total(durations: &Distribution, count: u64) -> Option<Nanos> {
    durations.mean().map(|mean| (mean * count as f64).round() as Nanos)
}

/// Commands that are sampled apart from the others of their row: those of one size.
#[derive(Debug, Clone, Copy)]
pub struct Stratum<'a> {
    pub count: u64,
    pub timed: u64,
    pub running: &'a Distribution,
    pub sample: &'a Sample,
    pub by_stack: &'a StackShares,
    /// Its median before the latest reset.
    pub earlier_ns: Option<Nanos>,
}

impl Stratum<'_> {
    /// A command's time may arrive before its count.
    fn commands(&self) -> u64 {
        self.count.max(self.timed)
    }

    /// A short window may have no sample of it, and other sizes say nothing about its times.
    fn durations(&self) -> Distribution {
        match self.timed {
            0 if self.count > 0 => Distribution::from_iter(self.earlier_ns).scaled_to(self.count),
            _ => self.running.scaled_to(self.commands()),
        }
    }
}

/// A row's durations, with each stratum weighing as much as it has commands. The samples' own
/// weights fall short of that or pass it by up to a block, which in a short run is most of them.
///
/// `None` if there is nothing to correct, or if the strata lack some of the row's `timed` commands.
pub fn reweighted<'a>(
    strata: impl ExactSizeIterator<Item = Stratum<'a>> + Clone,
    timed: u64,
) -> Option<Distribution> {
    let is_whole = strata.clone().map(|it| it.timed).fold(0, u64::saturating_add) == timed;
    (strata.len() > 1 && is_whole && timed > 0).then(|| {
        let mut all = Distribution::default();
        strata.for_each(|stratum| all.merge(&stratum.durations()));
        all
    })
}

/// A row's shares, with each stratum's commands and time divided among its own stacks.
///
/// `None` if no stratum has stacks, as in a row that was read from a file or merged.
pub fn shares_by_stack<'a>(
    strata: impl Iterator<Item = Stratum<'a>> + Clone,
) -> Option<StackShares> {
    strata.clone().find(|stratum| !stratum.by_stack.is_empty())?;
    let mut all = StackShares::default();
    for stratum in strata {
        let total_ns = estimate_total(&stratum.durations(), stratum.commands());
        let shares = stratum.by_stack.extrapolated();
        shares.divide(stratum.commands(), total_ns).for_each(|share| all.add(share));
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intervals([queued, submit, start, end]: [u64; 4]) -> [Option<Nanos>; 3] {
        let timestamps = Timestamps { queued, submit, start, end };
        [timestamps.queued_ns(), timestamps.submitted_ns(), timestamps.running_ns()]
    }

    #[test]
    fn a_bad_interval_leaves_the_others() {
        assert_eq!(intervals([10, 12, 15, 19]), [Some(2), Some(3), Some(4)]);
        assert_eq!(intervals([10, 12, 15, 14]), [Some(2), Some(3), None]);
        assert_eq!(intervals([10, 16, 15, 19]), [Some(6), None, Some(4)]);
    }

    #[test]
    fn each_stratum_counts_by_its_commands_whatever_its_samples_weigh() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..200 {
            let stratum = |_| {
                let (count, ns) = (random.u64(100..999), random.u64(1..1 << 30));
                let mut running = Distribution::default();
                (0..70).for_each(|_| running.record(ns, 1));
                running.record(ns, random.u64(1..1024));
                (count, ns, running)
            };
            let sizes = Vec::from_iter((0..9).map(stratum));
            let (sample, by_stack) = (&Sample::default(), &StackShares::default());
            let strata = sizes.iter().map(|&(count, _, ref running)| Stratum {
                count,
                timed: 71,
                running,
                sample,
                by_stack,
                earlier_ns: None,
            });
            let all = reweighted(strata.clone(), 9 * 71).unwrap();
            let count = sizes.iter().map(|it| it.0).sum();
            assert_eq!(all.weight(), count);
            assert_eq!(
                estimate_total(&all, count),
                Some(sizes.iter().map(|size| size.0 * size.1).sum())
            );
            assert_eq!(reweighted(strata, 9 * 71 + 1), None);
        }
    }

    #[test]
    fn zeros_and_placeholders_give_no_interval() {
        assert_eq!(intervals([0, 0, 0, 0]), [None; 3]);
        assert_eq!(intervals([0, 1, 2, 3]), [None; 3]);
    }
}
