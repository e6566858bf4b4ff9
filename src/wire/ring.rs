//! A queue of byte strings between one writer and one reader that do not trust each other.
//!
//! Each end keeps its own position and only publishes it. Every word is an atomic, so whatever the
//! other process writes is wrong data at worst. A writer that is killed midway has published
//! nothing of that entry.
//!
//! Whenever the ring is empty, the writer starts again at its first word. So while the reader keeps
//! up, only the first pages are touched. A new page can cost 25 µs in a virtual machine.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// tests/orderings includes this file with a checked type in its place.
use super::atomic::AtomicU64;

const WORD: usize = size_of::<u64>();
/// An entry is its length, its bytes, and padding up to a whole word.
const PREFIX: usize = size_of::<u32>();
const SHORT_BYTES: usize = 64;

/// A count of words since the start, on a cache line of its own.
#[repr(C, align(64))]
pub(super) struct Position(pub AtomicU64);

#[repr(C)]
pub struct Ring<const WORDS: usize> {
    pub(super) written: Position,
    pub(super) read: Position,
    /// The position of the first word. It changes only while the ring is empty.
    pub(super) origin: Position,
    words: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Ring<WORDS> {
    #[cfg(test)]
    pub fn empty() -> Self {
        let [written, read, origin] = [(); 3].map(|()| Position(AtomicU64::default()));
        Self { written, read, origin, words: std::array::from_fn(|_| AtomicU64::default()) }
    }

    pub(super) fn word(&self, offset: u64) -> &AtomicU64 {
        &self.words[(offset % WORDS as u64) as usize]
    }
}

/// An entry that is put together on the stack, with no allocation and before any lock is taken.
#[repr(align(8))]
pub struct ShortEntry {
    /// The last word is room for what is written past the end.
    bytes: [u8; SHORT_BYTES + WORD],
    end: usize,
}

impl Default for ShortEntry {
    #[inline(always)]
    fn default() -> Self {
        Self { bytes: [0; _], end: PREFIX }
    }
}

impl ShortEntry {
    /// Appends the lowest `bytes` bytes of `word`.
    #[inline(always)]
    pub fn append(&mut self, word: u64, bytes: usize) {
        self.bytes[self.end % SHORT_BYTES..][..WORD].copy_from_slice(&word.to_le_bytes());
        self.end += bytes;
    }

    #[inline(always)]
    pub fn overflow(&mut self) {
        self.end = SHORT_BYTES + 1;
    }

    /// For [`RingWriter::push_words`]. `None` if the entry has not fitted.
    #[inline(always)]
    pub fn finish(&mut self) -> Option<&[[u8; WORD]]> {
        (self.end <= SHORT_BYTES).then(|| with_length(&mut self.bytes, self.end))
    }
}

/// The words of an entry that ends at `end`, and has padding after that.
#[inline(always)]
fn with_length(entry: &mut [u8], end: usize) -> &[[u8; WORD]] {
    entry[..PREFIX].copy_from_slice(&((end - PREFIX) as u32).to_le_bytes());
    &entry.as_chunks().0[..end.div_ceil(WORD)]
}

#[derive(Default)]
pub struct RingWriter {
    pub(super) position: u64,
    origin: u64,
    entry: Vec<u8>,
}

impl RingWriter {
    /// Appends what `fill` gives, unless more than `eighths` of the ring would then be in use.
    pub fn push<const WORDS: usize>(
        &mut self,
        ring: &Ring<WORDS>,
        eighths: usize,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> bool {
        let mut entry = std::mem::take(&mut self.entry);
        entry.clear();
        entry.extend([0; PREFIX]);
        fill(&mut entry);
        let end = entry.len();
        entry.extend([0; WORD - 1]);
        let is_pushed = self.push_words(ring, eighths, with_length(&mut entry, end));
        self.entry = entry;
        is_pushed
    }

    /// As [`Self::push`], for an entry that is complete.
    #[inline(always)]
    pub fn push_words<const WORDS: usize>(
        &mut self,
        ring: &Ring<WORDS>,
        eighths: usize,
        words: &[[u8; WORD]],
    ) -> bool {
        let used = self.position.wrapping_sub(ring.read.0.load(Acquire));
        if used.saturating_add(words.len() as u64) > (WORDS / 8 * eighths) as u64 {
            return false;
        }
        if used == 0 {
            self.origin = self.position;
            ring.origin.0.store(self.origin, Relaxed);
        }
        for (offset, &word) in (self.position - self.origin..).zip(words) {
            ring.word(offset).store(u64::from_le_bytes(word), Relaxed);
        }
        self.position += words.len() as u64;
        ring.written.0.store(self.position, Release);
        true
    }
}

/// The ring's positions or lengths made no sense. What it held has been skipped.
#[derive(Debug, PartialEq, Eq)]
pub struct Damaged;

#[derive(Default)]
pub struct RingReader {
    position: u64,
    entry: Vec<u8>,
}

impl RingReader {
    /// Gives up to `limit` entries to `each`, and returns how many there were.
    pub fn drain<const WORDS: usize>(
        &mut self,
        ring: &Ring<WORDS>,
        limit: usize,
        mut each: impl FnMut(&[u8]),
    ) -> Result<usize, Damaged> {
        let (mut written, mut outcome) = (ring.written.0.load(Acquire), Ok(0));
        while let Ok(count) = outcome
            && count < limit
            && self.position != written
        {
            outcome = self.next_entry(ring, written).map(&mut each).map(|()| count + 1);
            // Otherwise a steady writer would never find the ring empty.
            if self.position == written {
                written = ring.written.0.load(Acquire);
            }
        }
        if outcome.is_err() {
            self.position = written;
        }
        ring.read.0.store(self.position, Release);
        outcome
    }

    fn next_entry<const WORDS: usize>(
        &mut self,
        ring: &Ring<WORDS>,
        written: u64,
    ) -> Result<&[u8], Damaged> {
        let available = written.wrapping_sub(self.position);
        let origin = ring.origin.0.load(Relaxed);
        let word_at = |position: u64| ring.word(position.wrapping_sub(origin)).load(Relaxed);
        let length = word_at(self.position) as u32 as usize;
        let words = (PREFIX + length).div_ceil(WORD) as u64;
        if available > WORDS as u64 || words > available {
            return Err(Damaged);
        }
        self.entry.clear();
        for _ in 0..words {
            self.entry.extend(word_at(self.position).to_le_bytes());
            self.position = self.position.wrapping_add(1);
        }
        Ok(&self.entry[PREFIX..PREFIX + length])
    }
}
