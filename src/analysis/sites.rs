//! Groups a program's stacks by their call site.

use std::cmp::Reverse;

use crate::model::clock::SECOND;
use crate::model::{AllocationStats, Frame, Nanos, ProcessId, Snapshot, Stack, group_by};

pub const UNKNOWN_SITE: &str = "(unknown site)";

/// All that one process allocated at one place, whatever called that place.
#[derive(Debug)]
pub struct Site<'a> {
    pub process: ProcessId,
    /// `None` for the memory objects whose stack was not kept.
    pub frame: Option<&'a Frame>,
    pub stats: AllocationStats,
    /// Never empty. The one with the most live bytes comes first.
    pub stacks: Vec<&'a Stack>,
}

/// The sites that have allocated, those with the most live bytes first.
pub fn group(snapshot: &Snapshot) -> Vec<Site<'_>> {
    let stacks = snapshot.stacks.iter().filter(|stack| stack.stats.created.count > 0);
    let groups =
        group_by(stacks, |&stack| (stack.process, stack.site.as_deref().map(Frame::place)));
    let weight = |stats: &AllocationStats| Reverse((stats.live.bytes, stats.created.bytes));
    let mut sites = Vec::from_iter(groups.into_iter().map(|mut stacks| {
        let mut stats = AllocationStats::default();
        stacks.iter().for_each(|stack| stats.add(&stack.stats));
        stacks.sort_by_key(|stack| weight(&stack.stats));
        // A template's line has a function for each of its instances.
        Site { process: stacks[0].process, frame: stacks[0].site.as_deref(), stats, stacks }
    }));
    sites.sort_by_key(|site| weight(&site.stats));
    sites
}

impl Site<'_> {
    pub fn name(&self) -> String {
        self.frame.map_or_else(|| UNKNOWN_SITE.to_owned(), Frame::to_string)
    }

    /// Its live bytes at a time in the last minute of the process.
    pub fn live_bytes_at(&self, time: Nanos) -> u64 {
        self.stacks.iter().map(|stack| stack.live_bytes.at(time)).fold(0, u64::saturating_add)
    }

    /// Its live bytes in each of up to 60 `seconds` that end at `now`, oldest first.
    pub fn history(&self, now: Nanos, seconds: u64) -> Vec<u64> {
        let time = |ago| now.saturating_sub(ago * SECOND);
        (0..seconds).rev().map(|ago| self.live_bytes_at(time(ago))).collect()
    }

    /// The change of its live bytes a second, over the ten seconds that end at `now`.
    pub fn growth(&self, now: Nanos) -> f64 {
        let before = self.live_bytes_at(now.saturating_sub(10 * SECOND));
        (self.live_bytes_at(now) as f64 - before as f64) / 10.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CountAndBytes;

    fn stack(id: u32, line: Option<u32>, bytes: u64) -> Stack {
        let site = Frame { line, offset: Some(id.into()), ..Frame::default() };
        let (created, live) = (CountAndBytes::one(bytes), CountAndBytes::one(bytes));
        let stats = AllocationStats { created, live, ..AllocationStats::default() };
        let mut stack = Stack { id, site: Some(site.into()), stats, ..Stack::default() };
        stack.live_bytes.record(u64::from(id) * SECOND, bytes);
        stack
    }

    #[test]
    fn stacks_that_end_on_one_line_are_one_site() {
        let stacks = [(1, Some(7), 10), (2, Some(7), 30), (3, None, 35), (4, None, 1)];
        let stacks = stacks.map(|(id, line, bytes)| stack(id, line, bytes)).to_vec();
        let snapshot = Snapshot { stacks, ..Snapshot::default() };
        let sites = group(&snapshot);
        assert_eq!(Vec::from_iter(sites.iter().map(|site| site.stats.live.bytes)), [40, 35, 1]);
        assert_eq!(sites[0].stacks[0].id, 2);
        assert_eq!(sites[0].history(3 * SECOND, 4), [0, 10, 40, 40]);
        assert_eq!(sites[0].growth(11 * SECOND), 3.0);
    }
}
