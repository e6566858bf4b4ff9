//! What is done with memory objects between their creation and their release.

use super::{BufferEntry, BufferTable};
use crate::model::{
    ArrayGrowth, BufferTransfer, CountAndBytes, KernelId, Snapshot, TransferPattern, kernel_ids,
};
use crate::store::programs::stacks::add_kernel;

impl BufferTable {
    pub fn bind(&mut self, snapshot: &mut Snapshot, id: u64, kernel: Option<&KernelId>) {
        let stack = self.mark_used(snapshot, id);
        self.count_return(snapshot, id);
        let Some(kernel) = kernel else { return };
        if let Some(stack) = self.stacks.get_mut(&mut snapshot.stacks, stack) {
            add_kernel(&mut stack.kernels, &mut stack.kernel_variants, kernel);
            stack.kernel_buffers.resize(stack.kernels.len(), CountAndBytes::default());
            let at = kernel_ids(&stack.kernels, &stack.kernel_variants)
                .position(|known| known == *kernel);
            let bytes = self.by_id.get(&id).map_or(0, BufferEntry::own_bytes);
            at.inspect(|&at| stack.kernel_buffers[at].add(CountAndBytes::one(bytes)));
        }
        if let Some(buffer) = self.buffer_row(snapshot, id) {
            add_kernel(&mut buffer.kernels, &mut buffer.kernel_variants, kernel);
        }
    }

    pub fn transfer(&mut self, snapshot: &mut Snapshot, transfer: BufferTransfer) {
        let BufferTransfer { from, to, bytes, .. } = transfer;
        self.add_traffic(snapshot, transfer, 1);
        if let Some(from) = from {
            self.count_return(snapshot, from);
        }
        if let Some((from, to)) = from.zip(to) {
            self.record_copy(from, to, bytes);
        }
    }

    /// The part of `count` like transfers that does not depend on their order.
    pub fn add_traffic(&mut self, snapshot: &mut Snapshot, transfer: BufferTransfer, count: u64) {
        let BufferTransfer { from, to, pattern, .. } = transfer;
        let bytes = transfer.bytes.saturating_mul(count);
        if let Some(buffer) = from.and_then(|id| self.buffer_row(snapshot, id)) {
            buffer.bytes_out = buffer.bytes_out.saturating_add(bytes);
            buffer.transfers_out = buffer.transfers_out.saturating_add(count);
        }
        if let Some(buffer) = to.and_then(|id| self.buffer_row(snapshot, id)) {
            buffer.bytes_in = buffer.bytes_in.saturating_add(bytes);
            buffer.transfers_in = buffer.transfers_in.saturating_add(count);
        }
        for id in from.into_iter().chain(to).filter(|_| pattern != TransferPattern::AtCreation) {
            let stack = self.mark_used(snapshot, id);
            let Some(stack) = self.stacks.get_mut(&mut snapshot.stacks, stack) else { continue };
            let stats = &mut stack.stats;
            match pattern {
                TransferPattern::Pageable => stats.pageable.add(CountAndBytes { count, bytes }),
                TransferPattern::SecondSmall | TransferPattern::LaterSmall => {
                    stats.small_transfers.add(CountAndBytes { count, bytes })
                }
                TransferPattern::Plain | TransferPattern::AtCreation => {}
            }
            if pattern == TransferPattern::SecondSmall {
                stats.small_transfer_runs = stats.small_transfer_runs.saturating_add(count);
            }
        }
    }

    /// Returns the object's stack.
    pub(super) fn mark_used(&mut self, snapshot: &mut Snapshot, id: u64) -> Option<u32> {
        let allocation = self.by_id.get_mut(&id).filter(|allocation| !allocation.is_released)?;
        let is_first_use = std::mem::take(&mut allocation.is_unused);
        let stats = &mut self.stacks.get_mut(&mut snapshot.stacks, allocation.stack)?.stats;
        if is_first_use {
            stats.unused_live.remove(CountAndBytes::one(allocation.own_bytes()));
        }
        allocation.stack
    }

    /// The program has gone back to the object's contents. A fill or a write needs none of them.
    pub(super) fn count_return(&mut self, snapshot: &mut Snapshot, id: u64) -> Option<()> {
        let allocation = self.by_id.get_mut(&id).filter(|allocation| !allocation.is_released)?;
        let stats = &mut self.stacks.get_mut(&mut snapshot.stacks, allocation.stack)?.stats;
        let created = stats.created.count as u32;
        stats.used_since_latest +=
            u64::from(std::mem::replace(&mut allocation.used_after, created) != created);
        Some(())
    }

    /// A copy into a newer and larger object may be a step in the growth of an array.
    fn record_copy(&mut self, from: u64, to: u64, bytes: u64) {
        let size =
            |id| self.by_id.get(&id).filter(|it| !it.is_released).map(BufferEntry::own_bytes);
        if from < to && size(from).zip(size(to)).is_some_and(|(old, new)| 0 < old && old < new) {
            self.successors.insert(from, (to, bytes));
        }
    }

    /// The step is complete once the smaller object is released.
    pub(super) fn record_release(&mut self, snapshot: &mut Snapshot, id: u64) -> Option<()> {
        let so_far = self.growth_chains.remove(&id);
        let (successor, copied) = self.successors.remove(&id)?;
        let first_bytes = self.by_id.get(&id)?.own_bytes();
        let larger = self.by_id.get(&successor).filter(|allocation| !allocation.is_released)?;
        let mut array_growth =
            so_far.unwrap_or(ArrayGrowth { first_bytes, ..ArrayGrowth::default() });
        array_growth.last_bytes = larger.own_bytes();
        array_growth.copies.add(CountAndBytes::one(copied));
        // When two arrays are copied into one, keep the chain that has copied more.
        let kept = self.growth_chains.entry(successor).or_default();
        *kept = std::cmp::max_by_key(*kept, array_growth, |it| it.copies.bytes);
        self.stacks
            .get_mut(&mut snapshot.stacks, larger.stack)?
            .stats
            .record_array_growth(array_growth);
        Some(())
    }
}
