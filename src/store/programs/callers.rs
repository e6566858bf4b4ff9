//! Books sampled commands to their stacks, and lists each kernel's callers.

use rustc_hash::FxHashSet;

use super::Programs;
use crate::model::{Caller, CallerSample, ProcessId, Snapshot, StackShare, Timestamps};

/// What an untimed command adds to its stack.
pub fn untimed_share(
    process: ProcessId,
    CallerSample { stack, count }: CallerSample,
) -> StackShare {
    StackShare { process, stack, count, ..StackShare::default() }
}

/// What a timed command, whose time stands for `weight` of its kind, adds to its stack.
pub fn share(
    process: ProcessId,
    caller: CallerSample,
    timestamps: Timestamps,
    weight: u64,
) -> StackShare {
    let running_ns = timestamps.running_ns().map(|ns| ns.saturating_mul(weight));
    StackShare {
        running_ns: running_ns.unwrap_or(0),
        timed_weight: running_ns.map_or(0, |_| weight),
        ..untimed_share(process, caller)
    }
}

impl Programs {
    /// The rows with new launches, or with a stack that has new symbols.
    pub(super) fn kernels_with_new_callers(&self, snapshot: &Snapshot) -> FxHashSet<usize> {
        let mut rows = self.stale.kernels.clone();
        if !self.symbolized.is_empty() {
            let is_symbolized =
                |share: &StackShare| self.symbolized.contains(&(share.process, share.stack));
            let kernels = snapshot.kernels.iter().enumerate();
            rows.extend(
                kernels
                    .filter(|(_, kernel)| kernel.by_stack.iter().any(is_symbolized))
                    .map(|(row, _)| row),
            );
        }
        rows
    }

    pub(super) fn list_callers(&self, snapshot: &mut Snapshot, rows: FxHashSet<usize>) {
        for row in rows {
            let kernel = &mut snapshot.kernels[row];
            let index = self.indexes.get(&kernel.process);
            let Some(index) = index.filter(|_| !kernel.by_stack.is_empty()) else { continue };
            let caller = |share: StackShare| Caller {
                site: index.allocations.stacks.site(&snapshot.stacks, share.stack),
                launches: share.count,
                total_ns: kernel.total_ns.map(|_| share.running_ns),
            };
            let shares = kernel.by_stack.divide(kernel.launches, kernel.total_ns);
            kernel.callers = Caller::group(shares.map(caller));
        }
    }
}
