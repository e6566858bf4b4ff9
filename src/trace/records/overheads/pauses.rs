//! Sorts cltop's own pauses of a process by where they lie among its commands.

use std::collections::VecDeque;

use crate::model::{Nanos, Pauses};

/// Past this many with no command reported after them, the oldest counts as between commands.
const MAX_TRAILING: usize = 1024;

#[derive(Default)]
pub struct PauseSorter {
    pub totals: Pauses,
    /// Those in `totals.after_ns`, each as its start and length. A command is reported late.
    trailing: VecDeque<(Nanos, Nanos)>,
    first_command: Option<Nanos>,
}

impl PauseSorter {
    pub fn add_pause(&mut self, [start, end]: [Nanos; 2]) {
        let length = end.saturating_sub(start);
        self.totals.after_ns = self.totals.after_ns.saturating_add(length);
        self.trailing.push_back((start, length));
        if self.trailing.len() > MAX_TRAILING {
            self.settle_oldest();
        }
    }

    pub fn add_command(&mut self, at: Nanos) {
        self.first_command.get_or_insert(at);
        while self.trailing.front().is_some_and(|&(start, _)| start < at) {
            self.settle_oldest();
        }
    }

    fn settle_oldest(&mut self) {
        let Some((start, length)) = self.trailing.pop_front() else { return };
        let Pauses { before_ns, between_ns, after_ns } = &mut self.totals;
        let is_before = self.first_command.is_some_and(|first| start < first);
        let total = if is_before { before_ns } else { between_ns };
        (*total, *after_ns) = (total.saturating_add(length), after_ns.saturating_sub(length));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_finds_its_place_however_late_the_commands_are_reported() {
        let mut sorter = PauseSorter::default();
        [[0, 1], [20, 22], [40, 44], [60, 68]]
            .into_iter()
            .for_each(|pause| sorter.add_pause(pause));
        [10, 30, 50].into_iter().for_each(|at| sorter.add_command(at));
        assert_eq!(sorter.totals, Pauses { before_ns: 1, between_ns: 6, after_ns: 8 });
    }
}
