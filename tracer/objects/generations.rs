//! Tells without a lock whether what was found out about a `cl_mem` still holds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

const BITS: u32 = 8;

/// Handles share counters by a hash, so a change to one seldom costs another its shortcuts.
pub struct Generations([AtomicU64; 1 << BITS]);

impl Generations {
    pub fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    /// Read it before the look-up that it is to vouch for.
    #[inline(always)]
    pub fn of(&self, handle: usize) -> u64 {
        self.counter(handle).load(Acquire)
    }

    /// Call it once the registry shows that the handle has been created, released or mapped.
    #[inline]
    pub fn advance(&self, handle: usize) {
        self.counter(handle).fetch_add(1, Release);
    }

    #[inline(always)]
    fn counter(&self, handle: usize) -> &AtomicU64 {
        &self.0[((handle as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - BITS)) as usize]
    }
}
