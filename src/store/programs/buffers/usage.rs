//! What is done with memory objects between their creation and their release.

use std::sync::Arc;

use super::{Allocation, Allocations};
use crate::model::{BufferTransfer, CountAndBytes, Regrowth, Snapshot, TransferPattern};
use crate::store::programs::stacks::note_kernel;

impl Allocations {
    pub fn bind(&mut self, snapshot: &mut Snapshot, id: u64, kernel: &Arc<str>) {
        let stack = self.mark_used(snapshot, id);
        if let Some(stack) = self.stacks.known(&mut snapshot.stacks, stack) {
            note_kernel(&mut stack.kernels, kernel);
        }
        if let Some(buffer) = self.listed(snapshot, id) {
            note_kernel(&mut buffer.kernels, kernel);
        }
    }

    pub fn transfer(&mut self, snapshot: &mut Snapshot, transfer: BufferTransfer) {
        let BufferTransfer { from, to, bytes, pattern } = transfer;
        if let Some(buffer) = from.and_then(|id| self.listed(snapshot, id)) {
            buffer.bytes_out = buffer.bytes_out.saturating_add(bytes);
            buffer.transfers_out += 1;
        }
        if let Some(buffer) = to.and_then(|id| self.listed(snapshot, id)) {
            buffer.bytes_in = buffer.bytes_in.saturating_add(bytes);
            buffer.transfers_in += 1;
        }
        for id in from.into_iter().chain(to).filter(|_| pattern != TransferPattern::AtCreation) {
            let stack = self.mark_used(snapshot, id);
            let Some(stack) = self.stacks.known(&mut snapshot.stacks, stack) else { continue };
            let account = &mut stack.account;
            match pattern {
                TransferPattern::Pageable => account.pageable.add(CountAndBytes::one(bytes)),
                TransferPattern::SecondSmall | TransferPattern::LaterSmall => {
                    account.small_transfers.add(CountAndBytes::one(bytes))
                }
                TransferPattern::Plain | TransferPattern::AtCreation => {}
            }
            account.small_transfer_runs += u64::from(pattern == TransferPattern::SecondSmall);
        }
        if let Some((from, to)) = from.zip(to) {
            self.note_copy(from, to, bytes);
        }
    }

    /// Returns the object's stack.
    pub(super) fn mark_used(&mut self, snapshot: &mut Snapshot, id: u64) -> Option<u32> {
        let allocation = self.by_id.get_mut(&id).filter(|allocation| !allocation.is_released)?;
        if std::mem::take(&mut allocation.is_unused) {
            let account = &mut self.stacks.known(&mut snapshot.stacks, allocation.stack)?.account;
            account.unused_live.remove(CountAndBytes::one(allocation.own_bytes()));
        }
        allocation.stack
    }

    /// A copy into a newer and larger object may be a step in the growth of an array.
    fn note_copy(&mut self, from: u64, to: u64, bytes: u64) {
        let size = |id| self.by_id.get(&id).filter(|it| !it.is_released).map(Allocation::own_bytes);
        if from < to && size(from).zip(size(to)).is_some_and(|(old, new)| 0 < old && old < new) {
            self.successors.insert(from, (to, bytes));
        }
    }

    /// The step is complete once the smaller object is released.
    pub(super) fn note_release(&mut self, snapshot: &mut Snapshot, id: u64) -> Option<()> {
        let so_far = self.regrown.remove(&id);
        let (successor, copied) = self.successors.remove(&id)?;
        let first_bytes = self.by_id.get(&id)?.own_bytes();
        let larger = self.by_id.get(&successor).filter(|allocation| !allocation.is_released)?;
        let mut regrowth = so_far.unwrap_or(Regrowth { first_bytes, ..Regrowth::default() });
        regrowth.last_bytes = larger.own_bytes();
        regrowth.copies.add(CountAndBytes::one(copied));
        // Of two arrays that are joined, the one with the longer past lives on.
        let kept = self.regrown.entry(successor).or_default();
        *kept = std::cmp::max_by_key(*kept, regrowth, |it| it.copies.bytes);
        self.stacks.known(&mut snapshot.stacks, larger.stack)?.account.note_regrowth(regrowth);
        Some(())
    }
}
