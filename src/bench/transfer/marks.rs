//! Proof that a transfer happened: fresh random words in the source, looked for at the destination.
//! Comparing whole buffers would take longer than the benchmark.

use crate::bench::{Result, expect_word};
use crate::opencl::session::{DeviceArray, Queue, SharedMemory};

/// Besides the first and the last word.
const RANDOM_PLACES: usize = 6;

/// Memory at either end of a transfer.
pub trait Words {
    fn word(&self, index: usize) -> Result<u32>;
    fn set_word(&mut self, index: usize, word: u32) -> Result<()>;
}

pub struct Marks(Vec<(usize, u32)>);

impl Marks {
    pub fn plant(source: &mut (impl Words + ?Sized), len: usize) -> Result<Self> {
        let marks: Vec<_> = places(len).map(|index| (index, fastrand::u32(..))).collect();
        marks.iter().try_for_each(|&(index, word)| source.set_word(index, word))?;
        Ok(Self(marks))
    }

    /// What to find in memory that was filled with `word`.
    pub fn all_of(word: u32, len: usize) -> Self {
        Self(places(len).map(|index| (index, word)).collect())
    }

    pub fn verify(&self, destination: &(impl Words + ?Sized)) -> Result<()> {
        self.0.iter().try_for_each(|&(index, word)| expect_word(destination.word(index)?, word))
    }
}

fn places(len: usize) -> impl Iterator<Item = usize> {
    let random = (0..RANDOM_PLACES).map(|_| fastrand::usize(..len));
    random.chain([0, len - 1]).collect::<std::collections::BTreeSet<_>>().into_iter()
}

impl Words for [u32] {
    fn word(&self, index: usize) -> Result<u32> {
        Ok(self[index])
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        self[index] = word;
        Ok(())
    }
}

pub struct OnDevice<'a>(pub &'a Queue, pub &'a DeviceArray<'a>);

impl Words for OnDevice<'_> {
    fn word(&self, index: usize) -> Result<u32> {
        Ok(self.0.fetch(self.1, index, 1)?[0])
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        self.0.write(self.1, index, &[word])?;
        // Another queue may read it next.
        Ok(self.0.finish()?)
    }
}

impl Words for SharedMemory<'_> {
    fn word(&self, index: usize) -> Result<u32> {
        let mut word = [0];
        self.read(index, &mut word)?;
        Ok(word[0])
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        Ok(self.write(index, &[word])?)
    }
}
