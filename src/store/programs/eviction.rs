//! Evicts old processes from the snapshot, and imports those of other cltops.

use rustc_hash::FxHashSet;

use super::{ProcessIndex, Programs};
use crate::model::{EARLIER_PROCESSES, MAX_PROCESSES, Process, ProcessId, Snapshot};

/// Folding reindexes every row, so it is done for many processes at once.
const EVICTION_BATCH: usize = MAX_PROCESSES / 10;

impl Programs {
    /// Replaces the processes that another cltop has reported before, and adds its new ones.
    pub fn import(&mut self, snapshot: &mut Snapshot, shared: Snapshot) {
        let ids: FxHashSet<ProcessId> = shared.processes.iter().map(|process| process.id).collect();
        if ids.iter().any(|id| self.indexes.contains_key(id)) {
            return;
        }
        // Their own cltop keeps the full record, so a long-lived viewer just forgets old programs.
        let mut gone = ids;
        if snapshot.processes.len() >= MAX_PROCESSES {
            gone.extend(oldest_ended(snapshot, |id| !self.indexes.contains_key(&id)));
        }
        self.summarize(snapshot);
        snapshot.take_processes(|id| gone.contains(&id));
        snapshot.append_processes(shared);
        self.reindex(snapshot);
        self.peaks.recount(snapshot);
    }

    pub(super) fn evict_if_full(&mut self, snapshot: &mut Snapshot) {
        if self.indexes.len() < MAX_PROCESSES {
            return;
        }
        let is_evictable = |id| id != self.earlier_processes && self.indexes.contains_key(&id);
        let old: FxHashSet<ProcessId> = oldest_ended(snapshot, is_evictable).collect();
        if old.is_empty() {
            return;
        }
        let evicted = self.remove_processes(snapshot, &old);
        self.merge_into_earlier_processes(snapshot, &evicted);
    }

    pub(super) fn remove_processes(
        &mut self,
        snapshot: &mut Snapshot,
        ids: &FxHashSet<ProcessId>,
    ) -> Snapshot {
        self.summarize(snapshot);
        let taken = snapshot.take_processes(|id| ids.contains(&id));
        self.indexes.retain(|id, _| !ids.contains(id));
        self.reindex(snapshot);
        taken
    }

    fn merge_into_earlier_processes(&mut self, snapshot: &mut Snapshot, evicted: &Snapshot) {
        if self.earlier_processes == ProcessId::default() {
            self.earlier_processes = ProcessId::random();
        }
        let id = self.earlier_processes;
        let ProcessIndex { row, commands, .. } = self.indexes.entry(id).or_insert_with(|| {
            let command = vec![EARLIER_PROCESSES.to_owned()];
            snapshot.processes.push(Process { id, command, ..Process::default() });
            ProcessIndex { row: snapshot.processes.len() - 1, ..ProcessIndex::default() }
        });
        for process in &evicted.processes {
            super::process::merge_ended(&mut snapshot.processes[*row], process);
            snapshot.dropped_records += process.dropped_records;
        }
        for kernel in &evicted.kernels {
            let at = commands.kernel(snapshot, *row, kernel.device, &kernel.id());
            snapshot.kernels[at].merge(kernel);
        }
        for transfer in &evicted.transfers {
            let at = commands.transfer(snapshot, *row, transfer.device, transfer.kind);
            snapshot.transfers[at].merge(transfer);
        }
    }

    /// Finds every row again after some were removed.
    pub(super) fn reindex(&mut self, snapshot: &Snapshot) {
        self.timeline.reindex(snapshot, |id| self.indexes.contains_key(&id));
        let mut update = |id: ProcessId, change: &dyn Fn(&mut ProcessIndex)| {
            self.indexes.entry(id).and_modify(|index| change(index));
        };
        for (row, process) in snapshot.processes.iter().enumerate() {
            update(process.id, &|index| index.row = row);
        }
        for (row, buffer) in snapshot.buffers.iter().enumerate() {
            update(buffer.process, &|index| index.allocations.set_row(buffer.id, row));
        }
        for (row, stack) in snapshot.stacks.iter().enumerate() {
            update(stack.process, &|index| index.allocations.stacks.set_row(stack.id, row));
        }
        for (row, kernel) in snapshot.kernels.iter().enumerate() {
            update(kernel.process, &|index| index.commands.move_kernel(kernel, row));
        }
        for (row, transfer) in snapshot.transfers.iter().enumerate() {
            update(transfer.process, &|index| index.commands.move_transfer(transfer, row));
        }
    }
}

/// Those that did not exit in the usual way go last, since reports and gates need their endings.
fn oldest_ended(
    snapshot: &Snapshot,
    is_evictable: impl Fn(ProcessId) -> bool,
) -> impl Iterator<Item = ProcessId> {
    let candidates = snapshot.processes.iter().filter(|process| is_evictable(process.id));
    let order = |process: &Process| Some(((!process.has_exited(), process.ended_ns?), process.id));
    let mut ended: Vec<_> = candidates.filter_map(order).collect();
    ended.sort_unstable();
    ended.into_iter().take(EVICTION_BATCH).map(|(_, id)| id)
}
