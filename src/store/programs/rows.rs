//! Takes whole processes out of the snapshot, and puts other cltops' processes in.

use rustc_hash::FxHashSet;

use super::{Ledger, Programs};
use crate::model::{Ending, Process, ProcessId, Snapshot};

/// Past this many, the processes that ended first are folded into one row.
pub const MAX_PROCESSES: usize = 2_000;
/// Folding reindexes every row, so it is done for many processes at once.
const FOLDED_AT_ONCE: usize = MAX_PROCESSES / 10;
const EARLIER_PROCESSES: &str = "(earlier processes)";

impl Programs {
    /// Replaces the processes that another cltop has told of before, and adds its new ones.
    pub fn adopt(&mut self, snapshot: &mut Snapshot, shared: Snapshot) {
        let ids: FxHashSet<ProcessId> = shared.processes.iter().map(|process| process.id).collect();
        if ids.iter().any(|id| self.ledgers.contains_key(id)) {
            return;
        }
        // Their own cltop keeps the full record, so a long-lived viewer just forgets old programs.
        let mut gone = ids;
        if snapshot.processes.len() >= MAX_PROCESSES {
            gone.extend(ended_first(snapshot, |id| !self.ledgers.contains_key(&id)));
        }
        self.summarize(snapshot);
        snapshot.take_processes(|id| gone.contains(&id));
        snapshot.append_processes(shared);
        self.reindex(snapshot);
        self.peaks.recount(snapshot);
    }

    pub(super) fn make_room_for_a_process(&mut self, snapshot: &mut Snapshot) {
        if self.ledgers.len() < MAX_PROCESSES {
            return;
        }
        let is_foldable = |id| id != self.earlier_processes && self.ledgers.contains_key(&id);
        let old: FxHashSet<ProcessId> = ended_first(snapshot, is_foldable).collect();
        if old.is_empty() {
            return;
        }
        let folded = self.take_out(snapshot, &old);
        self.fold_into_earlier_processes(snapshot, &folded);
    }

    pub(super) fn take_out(
        &mut self,
        snapshot: &mut Snapshot,
        ids: &FxHashSet<ProcessId>,
    ) -> Snapshot {
        self.summarize(snapshot);
        let taken = snapshot.take_processes(|id| ids.contains(&id));
        self.ledgers.retain(|id, _| !ids.contains(id));
        self.reindex(snapshot);
        taken
    }

    fn fold_into_earlier_processes(&mut self, snapshot: &mut Snapshot, folded: &Snapshot) {
        if self.earlier_processes == ProcessId::default() {
            self.earlier_processes = ProcessId::random();
        }
        let id = self.earlier_processes;
        let Ledger { row, commands, .. } = self.ledgers.entry(id).or_insert_with(|| {
            let command = vec![EARLIER_PROCESSES.to_owned()];
            let ending = Some(Ending::Vanished);
            snapshot.processes.push(Process { id, command, ending, ..Process::default() });
            Ledger { row: snapshot.processes.len() - 1, ..Ledger::default() }
        });
        for process in &folded.processes {
            super::process::absorb(&mut snapshot.processes[*row], process);
            snapshot.dropped_records += process.dropped_records;
        }
        for kernel in &folded.kernels {
            let at = commands.kernel(snapshot, *row, kernel.device, &kernel.name.as_str().into());
            snapshot.kernels[at].merge(kernel);
        }
        for transfer in &folded.transfers {
            let at = commands.transfer(snapshot, *row, transfer.device, transfer.kind);
            snapshot.transfers[at].merge(transfer);
        }
    }

    /// Finds every row again after some were removed.
    pub(super) fn reindex(&mut self, snapshot: &Snapshot) {
        self.timeline.reindex(snapshot, |id| self.ledgers.contains_key(&id));
        let mut update = |id: ProcessId, change: &dyn Fn(&mut Ledger)| {
            self.ledgers.entry(id).and_modify(|ledger| change(ledger));
        };
        for (row, process) in snapshot.processes.iter().enumerate() {
            update(process.id, &|ledger| ledger.row = row);
        }
        for (row, buffer) in snapshot.buffers.iter().enumerate() {
            update(buffer.process, &|ledger| ledger.allocations.relist(buffer.id, row));
        }
        for (row, stack) in snapshot.stacks.iter().enumerate() {
            update(stack.process, &|ledger| ledger.allocations.stacks.relist(stack.id, row));
        }
        for (row, kernel) in snapshot.kernels.iter().enumerate() {
            update(kernel.process, &|ledger| ledger.commands.move_kernel(kernel, row));
        }
        for (row, transfer) in snapshot.transfers.iter().enumerate() {
            update(transfer.process, &|ledger| ledger.commands.move_transfer(transfer, row));
        }
    }
}

fn ended_first(
    snapshot: &Snapshot,
    may_go: impl Fn(ProcessId) -> bool,
) -> impl Iterator<Item = ProcessId> {
    let candidates = snapshot.processes.iter().filter(|process| may_go(process.id));
    let mut ended: Vec<_> =
        candidates.filter_map(|process| Some((process.ended_ns?, process.id))).collect();
    ended.sort_unstable();
    ended.into_iter().take(FOLDED_AT_ONCE).map(|(_, id)| id)
}
