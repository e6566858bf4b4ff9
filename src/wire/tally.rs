//! Counters for a transfer that one thread makes again and again, which then needs no record.

use std::sync::atomic::AtomicU64;

use super::TransferPattern::{self, LaterSmall, Pageable, Plain, SecondSmall};

/// None is used twice. Once they have run out, each new transfer has a record.
pub const MAX_TALLIES: usize = 8192;

/// Only one thread writes it.
#[repr(C)]
pub struct Tally(pub [AtomicU64; 4]);

impl Tally {
    /// What each counter counts.
    pub const PATTERNS: [TransferPattern; 4] = [Plain, SecondSmall, LaterSmall, Pageable];

    #[inline(always)]
    pub fn counter(&self, pattern: TransferPattern) -> &AtomicU64 {
        &self.0[Self::PATTERNS.iter().position(|&counted| counted == pattern).unwrap_or(0)]
    }
}
