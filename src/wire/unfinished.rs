//! Which logged commands have not finished. The tracer asks when a device fails, and cltop when a
//! program dies or blocks.

use std::collections::BTreeMap;

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::record::{Unfinished, UnfinishedCommand};
use super::{Argument, CommandLog, LoggedCommand, Mark, Progress, Region, Ticket};

/// The oldest of each queue's are described, and the rest are counted.
const LISTED_COMMANDS: usize = 16;
/// How far back a launch is compared with finished ones.
const COMPARED_COMMANDS: usize = 1_024;

impl Unfinished {
    pub fn of(region: &Region) -> Self {
        let (mut all, mut counts) = (Self::default(), BTreeMap::new());
        for (index, log) in region.command_logs.iter().enumerate() {
            all.add_queue(region, index, log, &mut counts);
        }
        all.listed.sort_by_key(|command| command.enqueued_at);
        all.counts = counts.into_iter().map(|(series, count)| [series.into(), count]).collect();
        let Progress { user_events_created: created, user_events_set: set, .. } = &region.progress;
        all.unset_user_events = created.load(Relaxed).saturating_sub(set.load(Relaxed));
        all.unflushed_queue = region.progress.unflushed_queue.load(Relaxed) as u32;
        all
    }

    fn add_queue(
        &mut self,
        region: &Region,
        index: usize,
        log: &CommandLog,
        counts: &mut BTreeMap<u16, u64>,
    ) {
        let (queue @ 1.., held) = (log.queue.load(Acquire) as u32, log.sequences()) else { return };
        let is_in_order = log.is_in_order.load(Relaxed) != 0;
        let has = |sequence, mark| region.progress.has(Ticket::new(index, log, sequence), mark);
        let mut first = log.finished.load(Relaxed);
        if is_in_order {
            let latest =
                (first.max(held.start)..held.end).rfind(|&sequence| has(sequence, Mark::Complete));
            first = latest.map_or(first, |latest| latest + 1);
        }
        let is_whole = first >= held.start;
        self.is_partial |= !is_whole;
        let earlier = (held.start..first.min(held.end)).rev().take(COMPARED_COMMANDS);
        let unfinished =
            (first.max(held.start)..held.end).filter(|&sequence| !has(sequence, Mark::Complete));
        let unfinished = unfinished.filter_map(|sequence| Some((sequence, log.read(sequence)?)));
        let mut may_have_started = true;
        for (position, (sequence, command)) in unfinished.enumerate() {
            *counts.entry(command.series).or_default() += 1;
            let is_watched = has(sequence, Mark::Watched);
            if position < LISTED_COMMANDS {
                let arguments = region.argument_log.read(command.detail);
                let finished = earlier.clone().filter_map(|sequence| log.read(sequence));
                let similar = |own: &Vec<_>| most_similar(region, command.series, own, finished);
                self.listed.push(UnfinishedCommand {
                    queue,
                    series: command.series.into(),
                    enqueued_at: command.enqueued_at,
                    stack: command.stack.into(),
                    detail: command.detail,
                    may_have_started,
                    is_next: is_in_order && is_whole && position == 0 && is_watched,
                    earlier_arguments: arguments.as_ref().and_then(similar),
                    arguments,
                });
            } else {
                self.is_partial |= may_have_started;
            }
            may_have_started &= !(is_in_order && is_watched);
        }
    }
}

fn most_similar(
    region: &Region,
    series: u16,
    own: &[Argument],
    finished: impl Iterator<Item = LoggedCommand>,
) -> Option<Vec<Argument>> {
    let launches = finished.filter(|other| other.series == series);
    let lists = launches.filter_map(|launch| region.argument_log.read(launch.detail));
    lists.min_by_key(|other| own.iter().zip(other).filter(|(own, other)| own != other).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The series, `may_have_started` and `is_next` of the unfinished ones among five commands.
    fn states(is_in_order: bool, marks: &[(u64, Mark)]) -> Vec<(u32, bool, bool)> {
        // SAFETY: zeros are valid atomics.
        let region = unsafe { Box::<Region>::new_zeroed().assume_init() };
        let log = &region.command_logs[31];
        let mark = |ticket, mark| region.progress.mark(&region.command_logs, ticket, mark);
        // Of a queue that had the log before, with the same number in an earlier attachment.
        log.restart(1, 7, 0, is_in_order);
        let stale = [0, 1, 2, 3, 4].map(|at| Ticket::new(31, log, at));
        mark(stale[4], Mark::Complete);
        log.restart(2, 7, 0, is_in_order);
        for at in 0..5 {
            log.write(
                at,
                LoggedCommand { enqueued_at: at, series: at as u16, stack: 0, detail: 0 },
            );
        }
        log.finished.store(1, Relaxed);
        marks.iter().for_each(|&(at, kind)| mark(Ticket::new(31, log, at), kind));
        stale.into_iter().for_each(|late| mark(late, Mark::Complete));
        let listed = Unfinished::of(&region).listed;
        listed
            .iter()
            .map(|command| (command.series, command.may_have_started, command.is_next))
            .collect()
    }

    #[test]
    fn in_order_nothing_starts_behind_a_watched_command() {
        let marks = [(2, Mark::Complete), (2, Mark::Watched), (3, Mark::Watched)];
        assert_eq!(states(true, &marks), [(3, true, true), (4, false, false)]);
        let marks = [(1, Mark::Complete), (3, Mark::Watched)];
        assert_eq!(states(true, &marks), [(2, true, false), (3, true, false), (4, false, false)]);
    }

    #[test]
    fn out_of_order_a_mark_says_nothing_of_other_commands() {
        let marks = [(1, Mark::Watched), (3, Mark::Complete)];
        assert_eq!(states(false, &marks), [(1, true, false), (2, true, false), (4, true, false)]);
    }
}
