//! Lists each kernel's callers.

use rustc_hash::FxHashSet;

use super::Programs;
use crate::model::{Caller, Snapshot, StackShare};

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
