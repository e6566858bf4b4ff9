//! A map that many threads use at once, and the hasher of all the tracer's maps.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use super::lock::{Guard, SpinLock, lock};

pub const SHARDS: usize = 64;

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

    /// Locks each in turn.
    pub fn shards(&self) -> impl Iterator<Item = Guard<'_, HashMap<K, V, Hashing>>> {
        self.0.iter().map(|shard| lock(&shard.0))
    }

    /// The part of the map that `key` belongs in.
    pub fn shard(&self, key: &K) -> Guard<'_, HashMap<K, V, Hashing>> {
        // The map itself uses the lowest and the highest bits.
        lock(&self.0[(Hashing::default().hash_one(key) >> 32) as usize % SHARDS].0)
    }
}
