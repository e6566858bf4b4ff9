//! Bytes that count as live until the last object that shares them is released.

use std::ops::Deref;
use std::sync::Arc;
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

/// An object's part in a storage. It takes no allocation until another object shares that.
pub enum Share {
    Sole(Storage),
    Joint(Arc<Storage>),
}

impl Share {
    /// Storage of its own, on `device` or as yet on none.
    #[inline]
    pub fn new(channel: &Channel, bytes: u64, device: Option<u32>) -> Self {
        let counts = &channel.region.memory;
        add(&counts.bytes, bytes);
        device.inspect(|&device| add(&counts.bytes_by_device[device as usize], bytes));
        Self::Sole(Storage {
            bytes,
            counts,
            devices: device.map_or(0, |device| 1 << device).into(),
        })
    }

    /// For another object.
    pub fn split(&mut self) -> Self {
        let joint = match self {
            Self::Joint(joint) => joint.clone(),
            Self::Sole(sole) => {
                let empty = Storage { bytes: 0, counts: sole.counts, devices: 0.into() };
                Arc::new(std::mem::replace(sole, empty))
            }
        };
        *self = Self::Joint(joint.clone());
        Self::Joint(joint)
    }

    pub fn has_others(&self) -> bool {
        matches!(self, Self::Joint(joint) if Arc::strong_count(joint) > 1)
    }
}

impl Deref for Share {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        match self {
            Self::Sole(sole) => sole,
            Self::Joint(joint) => joint,
        }
    }
}

impl Storage {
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
