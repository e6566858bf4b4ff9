//! A reader-writer lock whose writers never wait, and whose readers do not wait for long.
//!
//! A writer is inside a driver call, which may be waiting for the reader's thread.

use super::gate::GateGuard;
use crate::runtime::atomic::AtomicU64;
use crate::runtime::atomic::Ordering::{Acquire, Relaxed};
use crate::runtime::lock;

/// The bits below count readers, and those from here writers.
const WRITER: u64 = 1 << 32;

#[derive(Default)]
pub struct EnqueueLock(AtomicU64);

pub struct Reader<'a> {
    _counted: GateGuard<'a>,
    /// A reader that has waited in vain has joined the writer, and keeps readers out as that does.
    pub joined: Option<GateGuard<'a>>,
}

impl EnqueueLock {
    #[inline]
    pub fn shared(&self) -> Reader<'_> {
        let (before, _counted) = (self.0.fetch_add(1, Acquire), GateGuard(&self.0, 1));
        Reader { _counted, joined: if before < WRITER { None } else { self.wait_or_join() } }
    }

    pub fn try_exclusive(&self) -> Option<GateGuard<'_>> {
        self.0.compare_exchange(0, WRITER, Acquire, Relaxed).ok()?;
        Some(GateGuard(&self.0, WRITER))
    }

    /// `None` once the writers have left. No other comes while the caller counts as a reader.
    #[cold]
    fn wait_or_join(&self) -> Option<GateGuard<'_>> {
        lock::retry(|| (self.0.load(Acquire) < WRITER).then_some(()));
        let join = |state| (state >= WRITER).then_some(state + WRITER);
        self.0.fetch_update(Acquire, Acquire, join).ok()?;
        Some(GateGuard(&self.0, WRITER))
    }
}
