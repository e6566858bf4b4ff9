//! Reads the calling thread's return addresses.
//!
//! The unwinder needs no frame pointers, but it interprets a table for each frame, which is slow.
//! So a [`StackCache`] keeps where on the stack it found each address. The addresses so far tell where
//! the next one lies, and a stack that has been seen before takes one read and one look-up a frame.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::hash::BuildHasher;

use super::python::Interpreter;
use crate::registry::Hashing;
use crate::system;
use crate::wire::MAX_FRAMES;

/// The tracer's own frames come on top of those that are kept.
const MAX_LINKS: usize = MAX_FRAMES + 8;
/// With the repeats of a function that calls itself, which `MAX_LINKS` does not count.
const MAX_DEPTH: usize = 4 * MAX_FRAMES;
/// This keeps the cache to about 3 MiB. When it is full, it starts afresh.
const MAX_STEPS: usize = 100_000;
const CONTINUE: c_int = 0;
const END_OF_STACK: c_int = 5;

#[allow(improper_ctypes, reason = "the walk is only handed back")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Walk) -> c_int,
        walk: &mut Walk,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

pub struct ReturnAddress {
    pub returns_to: usize,
    /// Where x86-64 keeps that address: just below the caller's stack pointer.
    slot: usize,
    /// A signal interrupted the code there, which made no call.
    pub was_interrupted: bool,
}

struct Walk {
    links: Vec<ReturnAddress>,
    /// How many are the same as the one before.
    repeats: usize,
}

/// The calls that lead to the function which holds the local variable at `anchor`.
#[inline(never)]
pub fn walk(anchor: usize) -> Vec<ReturnAddress> {
    extern "C" fn visit(context: *mut c_void, Walk { links, repeats }: &mut Walk) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder has given this context.
        let (returns_to, frame) =
            unsafe { (_Unwind_GetIPInfo(context, &mut was_interrupted), _Unwind_GetCFA(context)) };
        if returns_to != 0 {
            let slot = frame.wrapping_sub(size_of::<usize>());
            *repeats += usize::from(links.last().is_some_and(|it| it.returns_to == returns_to));
            links.push(ReturnAddress { returns_to, slot, was_interrupted: was_interrupted != 0 });
        }
        let has_room = links.len() < MAX_DEPTH.min(MAX_LINKS + *repeats);
        if returns_to != 0 && has_room { CONTINUE } else { END_OF_STACK }
    }
    let mut walk = Walk { links: Vec::with_capacity(MAX_DEPTH), repeats: 0 };
    // SAFETY: `visit` is given `walk` back, and does not unwind.
    unsafe { _Unwind_Backtrace(visit, &mut walk) };
    let mut links = walk.links;
    // On aarch64 the word below the caller's stack pointer may hold the anchor itself.
    let is_below_anchor = |link: &&ReturnAddress| link.slot + size_of::<usize>() <= anchor;
    links.drain(..links.iter().take_while(is_below_anchor).count());
    links
}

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
        loop {
            match *self.steps.get(&path)? {
                CacheEntry::Done(known) => return Some((path, known)),
                // SAFETY: this thread has been at this depth in the same calls before, and then
                // the slot was in the next frame up.
                CacheEntry::Read { slot } => path = extend(path, slot, unsafe { read(slot) }),
            }
        }
    }

    /// Keeps nothing if an address is not in its slot, as in a signal handler.
    pub fn remember(&mut self, anchor: usize, links: &[ReturnAddress], known: Known) {
        // SAFETY: each slot is in a frame that the unwinder has just passed.
        let is_in_slot = |link: &ReturnAddress| unsafe { read(link.slot) } == link.returns_to;
        if !cfg!(target_arch = "x86_64")
            || !links.iter().all(|it| !it.was_interrupted && is_in_slot(it))
        {
            return;
        }
        let mut path = extend(0, system::thread_id(), anchor);
        for &ReturnAddress { returns_to, slot, .. } in links {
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

/// # Safety
/// `slot` is on the calling thread's stack.
unsafe fn read(slot: usize) -> usize {
    // SAFETY: passed on to the caller.
    usize::from_ne_bytes(unsafe { (slot as *const [u8; size_of::<usize>()]).read_volatile() })
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// Says whether the cache knew the stack, having checked its answer against the unwinder's.
    #[inline(never)]
    fn look(cache: &mut StackCache, seen: &mut Vec<Vec<usize>>) -> bool {
        let marker = 0u8;
        let anchor = black_box(&raw const marker) as usize;
        let links = walk(anchor);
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
    fn the_memo_gives_what_the_unwinder_would() {
        let (mut cache, mut seen, mut random) =
            (StackCache::default(), vec![], fastrand::Rng::with_seed(2));
        let recalled = (0..2000).filter(|_| descend(random.u32(1..64), &mut cache, &mut seen));
        let recalled = recalled.count();
        assert_eq!(recalled, if cfg!(target_arch = "x86_64") { 2000 - 63 } else { 0 });
    }
}
