//! Recognises a stack that has been seen before.
//!
//! Unwinding interprets a table for each frame, which is slow. So the cache keeps the words of the
//! stack that a walk depended on. Those so far tell where the next one lies, so a stack that still
//! has them all is the same stack. They are kept in runs, which are read from end to end with no
//! look-up. A word that differs names the run that goes on from there.

use std::collections::HashMap;
use std::hash::BuildHasher;

use super::python::{Interpreter, ReadLog};
use super::readable::{StackReader, Words};
use super::unwind::ReturnAddress;
use crate::runtime::{Hashing, side_stack, system};

/// When it holds about this much, it starts afresh.
const MAX_BYTES: usize = 3 << 20;
/// What an entry takes in its map and in the allocator, about.
const ENTRY_BYTES: usize = 128;

/// What is known of a path.
#[derive(Clone, Copy)]
pub enum Known {
    Stack(u32),
    /// Many Python lines share it, so the stack depends on the interpreter's frames too.
    InPython(&'static Interpreter),
}

struct Run {
    words: Words,
    end: Known,
}

/// A path is a hash of the thread, the anchor, and each word so far that differed from its run.
#[derive(Default)]
pub struct StackCache {
    runs: HashMap<u64, Run, Hashing>,
    /// By path and Python frames. The log tells whether their code objects are still the same.
    mixed: HashMap<u64, (ReadLog, u32), Hashing>,
    bytes: usize,
    unloads: u64,
}

impl StackCache {
    /// The calling thread's path. Once a library has been unloaded, an address may mean something else.
    #[inline]
    pub fn recall(&mut self, anchor: usize, unloads: u64) -> Option<(u64, Known)> {
        if self.unloads != unloads {
            self.start_afresh(unloads);
        }
        let mut path = extend(0, [system::thread_id(), anchor]);
        // A coroutine's stack may have been freed since, and another one put in its place.
        let mut stack = StackReader::new(anchor);
        loop {
            let run = self.runs.get(&path)?;
            match stack.first_change(&run.words)? {
                Some(change) => path = extend(path, change),
                None => return Some((path, run.end)),
            }
        }
    }

    /// Gives the walk's path. Keeps nothing for a walk that changes stacks, or passes a signal
    /// handler. There the words so far do not tell where the next one lies.
    pub fn remember(&mut self, anchor: usize, links: &[ReturnAddress], end: Known) -> Option<u64> {
        let words = deciding_words(links).filter(|_| !side_stack::holds(anchor))?;
        if self.bytes > MAX_BYTES {
            self.start_afresh(self.unloads);
        }
        let (mut path, mut rest) = (extend(0, [system::thread_id(), anchor]), &words[..]);
        while let Some(run) = self.runs.get(&path)
            && let Some(at) = run.words.iter().zip(rest).position(|(old, new)| old != new)
            && run.words[at][0] == rest[at][0]
        {
            (path, rest) = (extend(path, rest[at]), &rest[at + 1..]);
        }
        if let Some(run) = self.runs.get(&path) {
            // Junk at its end can make a walk that the words do not decide.
            return (*run.words == *rest).then_some(path);
        }
        self.bytes += ENTRY_BYTES + size_of_val(rest);
        self.runs.insert(path, Run { words: Words::new(rest)?, end });
        Some(path)
    }

    /// The stack that a path makes with the Python frames that have this fingerprint.
    #[inline]
    pub fn recall_mixed(&self, path: u64, frames: u64) -> Option<&(ReadLog, u32)> {
        self.mixed.get(&extend(path, [0, frames as usize]))
    }

    pub fn remember_mixed(&mut self, path: u64, frames: u64, evidence: ReadLog, stack: u32) {
        self.bytes += ENTRY_BYTES + evidence.size_bytes();
        self.mixed.insert(extend(path, [0, frames as usize]), (evidence, stack));
    }

    #[cold]
    fn start_afresh(&mut self, unloads: u64) {
        *self = Self { unloads, ..Self::default() };
    }
}

/// The slots and values that tell this walk from any other, in the order in which it read them.
fn deciding_words(links: &[ReturnAddress]) -> Option<Vec<[usize; 2]>> {
    // The function that began the walk may save its registers only when it walks.
    let innermost = links.first()?.slot?;
    let mut words = Vec::new();
    for link in links {
        words.extend(link.frame_pointer.filter(|&[slot, _]| slot > innermost));
        words.push([link.slot.filter(|&slot| !side_stack::holds(slot))?, link.returns_to]);
    }
    Some(words)
}

#[inline]
fn extend(path: u64, [first, second]: [usize; 2]) -> u64 {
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
