//! A queue of byte strings between one writer and one reader that do not trust each other.
//!
//! Each end keeps its own position and only publishes it. Every word is an atomic, so whatever the
//! other process writes is wrong data at worst. A writer that is killed midway has published
//! nothing of that entry.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const WORD: usize = size_of::<u64>();
/// An entry is its length, its bytes, and padding up to a whole word.
const PREFIX: usize = size_of::<u32>();

/// A count of words since the start, on a cache line of its own.
#[repr(C, align(64))]
struct Position(AtomicU64);

#[repr(C)]
pub struct Ring<const WORDS: usize> {
    written: Position,
    read: Position,
    words: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Ring<WORDS> {
    fn word(&self, position: u64) -> &AtomicU64 {
        &self.words[(position % WORDS as u64) as usize]
    }
}

#[derive(Default)]
pub struct RingWriter {
    position: u64,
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
        self.entry.clear();
        self.entry.extend([0; PREFIX]);
        fill(&mut self.entry);
        let length = (self.entry.len() - PREFIX) as u32;
        self.entry[..PREFIX].copy_from_slice(&length.to_le_bytes());
        self.entry.resize(self.entry.len().next_multiple_of(WORD), 0);

        let (words, _) = self.entry.as_chunks::<WORD>();
        let used = self.position.wrapping_sub(ring.read.0.load(Acquire));
        if used.saturating_add(words.len() as u64) > (WORDS / 8 * eighths) as u64 {
            return false;
        }
        for &word in words {
            ring.word(self.position).store(u64::from_le_bytes(word), Relaxed);
            self.position += 1;
        }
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
        let written = ring.written.0.load(Acquire);
        let mut outcome = Ok(0);
        while let Ok(count) = outcome
            && count < limit
            && self.position != written
        {
            outcome = self.next_entry(ring, written).map(&mut each).map(|()| count + 1);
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
        let length = ring.word(self.position).load(Relaxed) as u32 as usize;
        let words = (PREFIX + length).div_ceil(WORD) as u64;
        if available > WORDS as u64 || words > available {
            return Err(Damaged);
        }
        self.entry.clear();
        for _ in 0..words {
            self.entry.extend(ring.word(self.position).load(Relaxed).to_le_bytes());
            self.position = self.position.wrapping_add(1);
        }
        Ok(&self.entry[PREFIX..PREFIX + length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring() -> Ring<64> {
        let position = || Position(AtomicU64::new(0));
        Ring { written: position(), read: position(), words: [const { AtomicU64::new(0) }; 64] }
    }

    fn entry(number: u64) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(number);
        (0..random.usize(..100)).map(|_| random.u8(..)).collect()
    }

    #[test]
    fn entries_cross_threads_whole_and_in_order() {
        const ENTRIES: u64 = 5_000;
        let ring = ring();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut writer = RingWriter::default();
                for number in 0..ENTRIES {
                    while !writer.push(&ring, 8, |out| out.extend(entry(number))) {
                        std::thread::yield_now();
                    }
                }
            });
            let (mut reader, mut received) = (RingReader::default(), Vec::new());
            while received.len() < ENTRIES as usize {
                reader.drain(&ring, 3, |bytes| received.push(bytes.to_vec())).unwrap();
                std::thread::yield_now();
            }
            assert!(received.into_iter().eq((0..ENTRIES).map(entry)));
        });
    }

    #[test]
    fn a_low_priority_leaves_room_for_a_high_one() {
        let (ring, mut writer) = (ring(), RingWriter::default());
        let mut fill = |eighths| (0..99).filter(|_| writer.push(&ring, eighths, |_| ())).count();
        assert_eq!([fill(5), fill(5), fill(8)], [40, 0, 24]);
        assert_eq!(RingReader::default().drain(&ring, 99, |_| ()), Ok(64));
    }

    #[test]
    fn both_ends_outlive_scribbling_and_then_agree_again() {
        let mut random = fastrand::Rng::with_seed(6);
        let (ring, mut writer, mut reader) = (ring(), RingWriter::default(), RingReader::default());
        for number in 0..2_000 {
            writer.push(&ring, 8, |out| out.extend(entry(number)));
            let targets = [&ring.written.0, &ring.read.0, ring.word(random.u64(..))];
            targets[random.usize(..3)].store(random.u64(..) >> random.u32(..64), Relaxed);
            let _ = reader.drain(&ring, 99, |bytes| assert!(bytes.len() < 64 * WORD));
        }
        ring.written.0.store(writer.position, Relaxed);
        let _ = reader.drain(&ring, 99, |_| ());
        assert!(writer.push(&ring, 8, |out| out.push(7)));
        assert_eq!(reader.drain(&ring, 99, |bytes| assert_eq!(bytes, [7])), Ok(1));
    }
}
