//! The arguments of recent launches, in a ring buffer that overwrites its oldest.
//!
//! A kernel's arguments are written at a launch if they have changed since its last one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

const WORDS: usize = 1 << 16;
/// A kernel's further arguments are not recorded.
pub const MAX_ARGUMENTS: usize = 256;

/// What a kernel argument has been set to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    Unset,
    /// Its size and first 8 bytes. It may also be a sampler, a queue or an unknown object.
    Value {
        size: u32,
        bytes: [u8; 8],
    },
    /// No value was given: local memory of this size, or a null buffer.
    Null {
        size: u32,
    },
    /// A memory object by its id, or a pointer this far into an allocation, up to `u32::MAX`.
    Memory {
        id: u64,
        offset: u32,
    },
    /// A pointer into no allocation that the tracer knows.
    Pointer {
        address: u64,
    },
    /// It was unset, and stayed so because the driver refused a value of this size.
    Refused {
        size: u32,
        status: i32,
    },
}

impl Argument {
    pub fn to_words(self) -> [u64; 2] {
        let (kind, small, large) = match self {
            Self::Unset => (0, 0, 0),
            Self::Value { size, bytes } => (1, size, u64::from_le_bytes(bytes)),
            Self::Null { size } => (2, size, 0),
            Self::Memory { id, offset } => (3, offset, id),
            Self::Pointer { address } => (4, 0, address),
            Self::Refused { size, status } => (5, size, status as u64),
        };
        [kind | u64::from(small) << 32, large]
    }

    pub fn from_words([first, large]: [u64; 2]) -> Self {
        let small = (first >> 32) as u32;
        match first as u32 {
            1 => Self::Value { size: small, bytes: large.to_le_bytes() },
            2 => Self::Null { size: small },
            3 => Self::Memory { id: large, offset: small },
            4 => Self::Pointer { address: large },
            5 => Self::Refused { size: small, status: large as i32 },
            _ => Self::Unset,
        }
    }
}

/// An entry is a word with its own position and its length, then two words for each argument.
#[repr(C, align(64))]
pub struct ArgumentLog {
    /// A count of words since the start. A position is its low 32 bits.
    end: AtomicU64,
    words: [AtomicU64; WORDS],
}

impl ArgumentLog {
    /// Returns the entry's position.
    #[inline]
    pub fn write(&self, arguments: impl ExactSizeIterator<Item = [u64; 2]>) -> u32 {
        let count = arguments.len().min(MAX_ARGUMENTS);
        // An entry does not wrap around, which makes writing it far cheaper.
        let (position, entry) = loop {
            let position = self.end.fetch_add(1 + 2 * count as u64, Relaxed) as u32;
            if let Some(entry) = self.words[position as usize % WORDS..].get(1..1 + 2 * count) {
                break (position, entry);
            }
        };
        fence(Release);
        for (words, [first, second]) in entry.as_chunks::<2>().0.iter().zip(arguments) {
            words[0].store(first, Relaxed);
            words[1].store(second, Relaxed);
        }
        self.word(position, 0).store(u64::from(position) << 32 | (count as u64 + 1), Release);
        position
    }

    /// Whether a launch may point to this entry and still be read for a good while.
    #[inline]
    pub fn is_recent(&self, position: u32) -> bool {
        self.age(position) < WORDS / 2
    }

    /// `None` if the entry has been overwritten.
    pub fn read(&self, position: u32) -> Option<Vec<Argument>> {
        let header = self.word(position, 0).load(Acquire);
        let count = (header as u32).checked_sub(1)?;
        if (header >> 32) as u32 != position || count as usize > MAX_ARGUMENTS {
            return None;
        }
        let words = |index| [1, 2].map(|at| self.word(position, 2 * index + at).load(Relaxed));
        let arguments = (0..count).map(words).map(Argument::from_words).collect();
        fence(Acquire);
        (self.age(position) <= WORDS).then_some(arguments)
    }

    #[inline]
    fn age(&self, position: u32) -> usize {
        (self.end.load(Relaxed) as u32).wrapping_sub(position) as usize
    }

    fn word(&self, position: u32, offset: u32) -> &AtomicU64 {
        &self.words[position.wrapping_add(offset) as usize % WORDS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_comes_back_until_it_is_overwritten() {
        // SAFETY: zeros are valid atomics.
        let log = unsafe { Box::<ArgumentLog>::new_zeroed().assume_init() };
        assert_eq!(log.read(0), None);
        log.end.store(u64::from(u32::MAX) - 1_000, Relaxed);
        let mut random = fastrand::Rng::with_seed(4);
        let mut argument = || Argument::from_words([random.u64(..) & !0xffff_fff8, random.u64(..)]);
        let entries: Vec<_> = (0..8_000)
            .map(|number| Vec::from_iter((0..number % 20).map(|_| argument())))
            .map(|entry| (log.write(entry.iter().map(|argument| argument.to_words())), entry))
            .collect();
        for (position, entry) in entries {
            assert_eq!(log.read(position), (log.age(position) <= WORDS).then_some(entry));
        }
    }
}
