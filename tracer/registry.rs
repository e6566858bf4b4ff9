//! Maps that many threads use at once.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::lock::{Guard, SpinLock, lock};
use crate::{allocator, guard};

const SHARDS: usize = 64;

/// One folded multiplication a word. The keys are addresses and sizes, not an attacker's.
#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.write_u64(u64::from_ne_bytes(word)));
        rest.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }
}

pub type Hashing = BuildHasherDefault<WordHasher>;

#[repr(align(64))]
struct Shard<K, V>(SpinLock<HashMap<K, V, Hashing>>);

pub struct Sharded<K, V>(Box<[Shard<K, V>]>);

impl<K: Hash, V> Sharded<K, V> {
    pub fn new() -> Self {
        Self((0..SHARDS).map(|_| Shard(SpinLock::default())).collect())
    }

    pub fn values(&self) -> Vec<V>
    where
        V: Copy,
    {
        self.0.iter().flat_map(|shard| Vec::from_iter(lock(&shard.0).values().copied())).collect()
    }

    /// The part of the map that `key` belongs in.
    pub fn shard(&self, key: &K) -> Guard<'_, HashMap<K, V, Hashing>> {
        // The map itself uses the lowest and the highest bits.
        lock(&self.0[(Hashing::default().hash_one(key) >> 32) as usize % SHARDS].0)
    }
}

/// The objects of one type that the program holds, by handle. Drivers' reference counts include
/// their own, so the program's are counted here. Handles that were never seen are ignored.
pub struct Registry<T> {
    objects: Sharded<usize, (u32, T)>,
    live: &'static AtomicU64,
}

impl<T> Registry<T> {
    pub fn new(live: &'static AtomicU64) -> Self {
        Self { objects: Sharded::new(), live }
    }

    /// Returns the handle's previous object, whose release went round the tracer.
    pub fn insert(&self, handle: usize, object: T) -> Option<T> {
        let previous = self.shard_with_room(handle).insert(handle, (1, object));
        if previous.is_none() {
            self.live.fetch_add(1, Relaxed);
        }
        previous.map(|(_, object)| object)
    }

    /// Says whether it was inserted.
    pub fn insert_if_absent(&self, handle: usize, object: T) -> bool {
        let mut shard = self.shard_with_room(handle);
        let is_absent = !shard.contains_key(&handle);
        if is_absent {
            shard.insert(handle, (1, object));
            self.live.fetch_add(1, Relaxed);
        }
        is_absent
    }

    fn shard_with_room(&self, handle: usize) -> Guard<'_, HashMap<usize, (u32, T), Hashing>> {
        let mut shard = self.objects.shard(&handle);
        if shard.len() == shard.capacity()
            && (!allocator::has_room() || shard.try_reserve(1).is_err())
        {
            guard::bail_out();
        }
        shard
    }

    /// `read` runs under a lock, so it must not call the driver.
    pub fn with<R>(&self, handle: usize, read: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.objects.shard(&handle).get_mut(&handle).map(|(_, object)| read(object))
    }

    pub fn retain(&self, handle: usize) {
        if let Some((references, _)) = self.objects.shard(&handle).get_mut(&handle) {
            *references += 1;
        }
    }

    /// Returns the object on its last release. Call this before the driver, which reuses handles
    /// at once.
    pub fn release(&self, handle: usize) -> Option<T> {
        let mut shard = self.objects.shard(&handle);
        let (references, _) = shard.get_mut(&handle)?;
        *references -= 1;
        if *references > 0 {
            return None;
        }
        self.live.fetch_sub(1, Relaxed);
        shard.remove(&handle).map(|(_, object)| object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_lives_until_its_last_release() {
        static LIVE: AtomicU64 = AtomicU64::new(0);
        let registry = Registry::new(&LIVE);
        assert_eq!((registry.insert(8, 'a'), registry.insert(8, 'b')), (None, Some('a')));
        registry.retain(8);
        assert_eq!(
            (registry.release(8), registry.release(16), LIVE.load(Relaxed)),
            (None, None, 1)
        );
        assert_eq!((registry.release(8), registry.release(8)), (Some('b'), None));
        assert_eq!(LIVE.load(Relaxed), 0);
    }
}
