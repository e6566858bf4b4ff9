//! Measures build time. Builds may overlap, so each moment goes to the first that claims it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::stack_collector;
use crate::model::{Nanos, ProgramEvent};
use crate::wire::{self, BUILDING, Call, Record, Region};

/// Records arrive within a second, so the oldest intervals are of no further use.
const MAX_INTERVALS: usize = 4096;

#[derive(Default)]
pub struct BuildClock {
    /// Disjoint intervals: their ends by their starts.
    claimed: BTreeMap<Nanos, Nanos>,
}

impl BuildClock {
    pub fn observe(&mut self, record: &Record, out: &mut Vec<ProgramEvent>) {
        if let &Record::Waited(wire::Waited { call, stack, ns, end, .. }) = record
            && call.is_build()
        {
            self.add(Some(call), stack, [end.saturating_sub(ns), end], out);
        }
    }

    /// Adds the builds that are still running, with their time so far.
    pub fn poll(&mut self, region: &Region, now: Nanos, out: &mut Vec<ProgramEvent>) {
        for slot in &region.threads {
            let started_at = slot.wait_started_at.load(Acquire);
            let call = slot.call_in_flight();
            if started_at & BUILDING != 0 && call.is_some_and(Call::is_build) {
                let stack = slot.wait_stack.load(Relaxed) as u32;
                self.add(call, stack, [started_at & !BUILDING, now], out);
            }
        }
    }

    /// Without a call, it is a kernel's first launch. Returns the time that was not yet claimed.
    pub fn add(
        &mut self,
        call: Option<Call>,
        stack: u32,
        during: [Nanos; 2],
        out: &mut Vec<ProgramEvent>,
    ) -> Nanos {
        let (parts, stack) = (self.claim(during), stack_collector::known_or_0(stack));
        let call = || call.map(|call| call.name().to_owned());
        out.extend(parts.iter().map(|&during| ProgramEvent::Compiled {
            stack,
            call: call(),
            during,
        }));
        parts.iter().map(|[start, end]| end - start).sum()
    }

    /// The parts of an interval that no earlier one has covered.
    fn claim(&mut self, [start, end]: [Nanos; 2]) -> Vec<[Nanos; 2]> {
        if start >= end {
            return Vec::new();
        }
        let earlier = self.claimed.range(..=end).rev().map(|(&from, &until)| [from, until]);
        let touching = Vec::from_iter(earlier.take_while(|&[_, until]| until >= start));
        let (mut parts, mut free_from, mut merged_start) = (Vec::new(), start, start);
        for &[from, until] in touching.iter().rev() {
            parts.extend((free_from < from).then_some([free_from, from]));
            (free_from, merged_start) = (until, merged_start.min(from));
            self.claimed.remove(&from);
        }
        parts.extend((free_from < end).then_some([free_from, end]));
        self.claimed.insert(merged_start, free_from.max(end));
        if self.claimed.len() > MAX_INTERVALS {
            self.claimed.pop_first();
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_moment_of_any_build_is_counted_once() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (mut clock, mut counted, mut covered) = (BuildClock::default(), [0; 99], [0; 99]);
            for _ in 0..12 {
                let start = random.usize(..80);
                let end = start + random.usize(..20);
                covered[start..end].fill(1);
                for [from, until] in clock.claim([start as Nanos, end as Nanos]) {
                    (from..until).for_each(|moment| counted[moment as usize] += 1);
                }
            }
            assert_eq!(counted, covered);
        }
    }
}
