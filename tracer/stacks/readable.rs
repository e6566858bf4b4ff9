//! Checks an address before a stack walk reads it.
//!
//! Above a coroutine's first frame lies junk, and a walk follows junk wherever it points.

use std::cell::Cell;
use std::ops::{Deref, Range};

use crate::runtime::system::{self, PAGE_BYTES};

/// A stack pointer further than this below the top of a thread's stack is on another stack.
const MAX_STACK_BYTES: usize = 64 << 20;
const WORD: usize = size_of::<usize>();

thread_local! {
    /// The start and end of what is known to be the thread's own stack, which outlives its calls.
    static OWN_STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// The slots and values of some words of a stack.
pub struct Words {
    words: Box<[[usize; 2]]>,
    /// The lowest slot and the highest, so that one check covers all.
    bounds: [usize; 2],
}

impl Words {
    /// `None` if a slot is not aligned.
    pub fn new(words: &[[usize; 2]]) -> Option<Self> {
        let slots = || words.iter().map(|&[slot, _]| slot);
        let bounds = [slots().min(), slots().max()].map(Option::unwrap_or_default);
        slots().all(|slot| slot.is_multiple_of(WORD)).then(|| Self { words: words.into(), bounds })
    }
}

impl Deref for Words {
    type Target = [[usize; 2]];

    fn deref(&self) -> &Self::Target {
        &self.words
    }
}

/// Reads for one walk. On the thread's own stack that takes no system call.
pub struct StackReader {
    own_frames: Range<usize>,
    checked_page: Option<usize>,
}

impl StackReader {
    /// `pointer` is in the innermost frame that the walk needs.
    #[inline]
    pub fn new(pointer: usize) -> Self {
        let (mut start, mut end) = OWN_STACK.get();
        if !(start..end).contains(&pointer) {
            (start, end) = extend_own_stack(pointer);
        }
        let own_frames = if (start..end).contains(&pointer) { pointer..end } else { 0..0 };
        Self { own_frames, checked_page: None }
    }

    #[inline]
    pub fn word(&mut self, address: usize) -> Option<usize> {
        let is_readable = address.is_multiple_of(WORD)
            && (self.own_frames.contains(&address) || self.check(address));
        // SAFETY: the word is aligned, and in a page that can be read.
        is_readable.then(|| unsafe { (address as *const usize).read_volatile() })
    }

    /// The slot and the new value of the first word that has changed. The outer `None` means that
    /// one cannot be read.
    #[inline]
    pub fn first_change(&mut self, words: &Words) -> Option<Option<[usize; 2]>> {
        if !words.bounds.iter().all(|slot| self.own_frames.contains(slot)) {
            return self.first_change_elsewhere(words);
        }
        Some(words.iter().find_map(|&[slot, old]| {
            // SAFETY: the slot is aligned, and in the thread's own frames.
            let new = unsafe { (slot as *const usize).read_volatile() };
            (new != old).then_some([slot, new])
        }))
    }

    #[inline(never)]
    fn first_change_elsewhere(&mut self, words: &Words) -> Option<Option<[usize; 2]>> {
        for &[slot, old] in words.iter() {
            let new = self.word(slot)?;
            if new != old {
                return Some(Some([slot, new]));
            }
        }
        Some(None)
    }

    fn check(&mut self, address: usize) -> bool {
        let page = Some(address / PAGE_BYTES);
        if self.checked_page != page {
            self.checked_page = page.filter(|_| system::is_readable(address));
        }
        self.checked_page == page
    }
}

/// The thread's stack is the unbroken run of pages below its top. A guard page or a gap ends it.
/// `pthread_getattr_np` would tell more, by system calls that a seccomp filter may forbid.
#[inline(never)]
fn extend_own_stack(pointer: usize) -> (usize, usize) {
    let (mut start, mut end) = OWN_STACK.get();
    if end == 0 {
        end = system::stack_top();
        start = end.next_multiple_of(PAGE_BYTES);
    }
    while pointer < start
        && end.wrapping_sub(pointer) <= MAX_STACK_BYTES
        && system::is_readable(start - PAGE_BYTES)
    {
        start -= PAGE_BYTES;
    }
    OWN_STACK.set((start, end));
    (start, end)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_threads_own_frames_need_no_check_and_other_stacks_do() {
        let local = 7usize;
        let address = black_box(&raw const local) as usize;
        let mut reader = StackReader::new(address);
        assert_eq!((reader.word(address), reader.checked_page), (Some(7), None));

        let other_stack = Box::new(9usize);
        let address = &raw const *other_stack as usize;
        let mut reader = StackReader::new(address);
        assert!(reader.own_frames.is_empty());
        assert_eq!(reader.word(address), Some(9));
        assert_eq!([0, 8192, address + 1, 1 << 60, !7].map(|junk| reader.word(junk)), [None; 5]);
    }
}
