//! Counts of failed calls, which no loss of records affects.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Call;

/// The status of a failed `clSVMAlloc`, which has none of its own.
pub const RETURNED_NULL: i32 = i32::MIN;
/// Pairs of a call and a status.
const MAX_KINDS: usize = 512;

/// A key and a count for each pair, in the order of their first failure. A key of 0 is free.
#[repr(C, align(64))]
pub struct FailureCounts([[AtomicU64; 2]; MAX_KINDS]);

impl FailureCounts {
    pub fn counter(&self, call: Call, status: i32) -> Option<&AtomicU64> {
        let wanted = (call as u64 + 1) << 32 | u64::from(status as u32);
        let claim = |key: &AtomicU64| {
            key.compare_exchange(0, wanted, Relaxed, Relaxed)
                .map_or_else(|other| other == wanted, |_| true)
        };
        self.0.iter().find(|[key, _]| claim(key)).map(|[_, count]| count)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Call, i32, &AtomicU64)> {
        self.0.iter().map_while(|[key, count]| {
            let key = key.load(Relaxed);
            Some((Call::from_number((key >> 32).checked_sub(1)?)?, key as i32, count))
        })
    }
}
