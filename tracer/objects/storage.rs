//! Bytes that count as live until the last object that shares them is released.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime::Channel;
use crate::wire::{ByteCounts, MemoryCounts};

/// It counts once for the process, and once on each device that it is placed on.
pub struct Storage {
    pub bytes: u64,
    counts: &'static MemoryCounts,
    /// A bit for each of those devices.
    devices: AtomicU32,
}

impl Storage {
    pub fn new(channel: &Channel, bytes: u64) -> Self {
        let counts = &channel.region.memory;
        add(&counts.bytes, bytes);
        Self { bytes, counts, devices: AtomicU32::new(0) }
    }

    pub fn place(&self, device: u32) {
        if self.devices.fetch_or(1 << device, Relaxed) >> device & 1 == 0 {
            add(&self.counts.bytes_by_device[device as usize], self.bytes);
        }
    }
}

fn add(account: &ByteCounts, bytes: u64) {
    let live = account.live.fetch_add(bytes, Relaxed).wrapping_add(bytes);
    if live > account.peak.load(Relaxed) {
        account.peak.fetch_max(live, Relaxed);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.counts.bytes.live.fetch_sub(self.bytes, Relaxed);
        let mut devices = *self.devices.get_mut();
        while devices != 0 {
            let account = &self.counts.bytes_by_device[devices.trailing_zeros() as usize];
            account.live.fetch_sub(self.bytes, Relaxed);
            devices &= devices - 1;
        }
    }
}
