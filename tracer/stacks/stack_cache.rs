//! Recognises a stack that has been seen before.
//!
//! Unwinding interprets a table for each frame, which is slow. So the cache keeps where on the stack
//! each return address was found. The addresses so far tell where the next one lies, and a known
//! stack takes one read and one look-up a frame.

use std::collections::HashMap;
use std::hash::BuildHasher;

use super::python::Interpreter;
use super::readable::StackReader;
use super::unwind::ReturnAddress;
use crate::runtime::{Hashing, side_stack, system};

/// This keeps the cache to about 3 MiB. When it is full, it starts afresh.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Copy)]
enum CacheEntry {
    Read { slot: usize },
    Done(Known),
}

/// What is known of a path.
#[derive(Clone, Copy)]
pub enum Known {
    Stack(u32),
    /// Many Python lines share it, so the stack depends on the interpreter's frames too.
    InPython(&'static Interpreter),
}

/// What comes next after each path: a hash of the thread, the anchor, and the links so far.
#[derive(Default)]
pub struct StackCache {
    steps: HashMap<u64, CacheEntry, Hashing>,
    unloads: u64,
}

impl StackCache {
    /// The calling thread's path. Once a library has been unloaded, an address may mean something else.
    pub fn recall(&mut self, anchor: usize, unloads: u64) -> Option<(u64, Known)> {
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.steps.clear();
        }
        let mut path = extend(0, system::thread_id(), anchor);
        // A coroutine's stack may have been freed since, and another one put in its place.
        let mut stack = StackReader::new(anchor);
        loop {
            match *self.steps.get(&path)? {
                CacheEntry::Done(known) => return Some((path, known)),
                CacheEntry::Read { slot } => path = extend(path, slot, stack.word(slot)?),
            }
        }
    }

    /// Keeps nothing for a walk that changes stacks, or passes a signal handler. There the addresses
    /// so far do not tell where the next one lies.
    pub fn remember(&mut self, anchor: usize, links: &[ReturnAddress], known: Known) {
        if side_stack::holds(anchor)
            || links.iter().any(|link| link.slot.is_none_or(side_stack::holds))
        {
            return;
        }
        let mut path = extend(0, system::thread_id(), anchor);
        for (slot, returns_to) in
            links.iter().filter_map(|link| Some((link.slot?, link.returns_to)))
        {
            self.insert(path, CacheEntry::Read { slot });
            path = extend(path, slot, returns_to);
        }
        self.insert(path, CacheEntry::Done(known));
    }

    /// The stack that a path makes with the Python frames that have this hash.
    pub fn recall_mixed(&self, path: u64, frames: u64) -> Option<u32> {
        match self.steps.get(&extend(path, 0, frames as usize))? {
            &CacheEntry::Done(Known::Stack(stack)) => Some(stack),
            _ => None,
        }
    }

    pub fn remember_mixed(&mut self, path: u64, frames: u64, stack: u32) {
        self.insert(extend(path, 0, frames as usize), CacheEntry::Done(Known::Stack(stack)));
    }

    fn insert(&mut self, path: u64, entry: CacheEntry) {
        if self.steps.len() > MAX_STEPS {
            self.steps.clear();
        }
        self.steps.insert(path, entry);
    }
}

fn extend(path: u64, first: usize, second: usize) -> u64 {
    Hashing::default().hash_one((path, first as u64, second as u64))
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;
    use crate::stacks::unwind::{Registers, walk};

    /// Says whether the cache knew the stack, having checked its answer against the unwinder's.
    #[inline(never)]
    fn look(cache: &mut StackCache, seen: &mut Vec<Vec<usize>>) -> bool {
        let marker = 0u8;
        let anchor = black_box(&raw const marker) as usize;
        // SAFETY: no test unloads a library.
        let links = unsafe { walk(Registers::here()) };
        let addresses: Vec<_> = links.iter().map(|link| link.returns_to).collect();
        let recalled = cache.recall(anchor, 0);
        match recalled {
            Some((_, Known::Stack(stack))) => assert_eq!(seen[stack as usize], addresses),
            _ => {
                cache.remember(anchor, &links, Known::Stack(seen.len() as u32));
                seen.push(addresses);
            }
        }
        recalled.is_some()
    }

    /// Each bit of `route` chooses one of two calls at the same depth.
    #[inline(never)]
    fn descend(route: u32, cache: &mut StackCache, seen: &mut Vec<Vec<usize>>) -> bool {
        match route {
            1 => look(cache, seen),
            _ if route & 1 == 0 => black_box(descend(route >> 1, cache, seen)),
            _ => !black_box(!descend(route >> 1, cache, seen)),
        }
    }

    #[test]
    fn the_cache_gives_what_the_unwinder_would() {
        let (mut cache, mut seen, mut random) =
            (StackCache::default(), vec![], fastrand::Rng::with_seed(2));
        let recalled = (0..2000).filter(|_| descend(random.u32(1..64), &mut cache, &mut seen));
        let recalled = recalled.count();
        assert_eq!(recalled, 2000 - 63);
    }
}
