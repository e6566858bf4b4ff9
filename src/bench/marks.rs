//! Proof that work was done: a few words that the host knows, looked for in the result. Comparing
//! whole buffers would take longer than the benchmark.

use super::{Result, expect_word};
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
    /// Puts fresh random words in the source of a transfer.
    pub fn plant(source: &mut (impl Words + ?Sized), len: usize) -> Result<Self> {
        let marks: Vec<_> = places(len).map(|index| (index, fastrand::u32(..))).collect();
        marks.iter().try_for_each(|&(index, word)| source.set_word(index, word))?;
        Ok(Self(marks))
    }

    /// For memory in which `expected` gives the word at each index.
    pub fn computed(len: usize, expected: impl Fn(usize) -> u32) -> Self {
        Self(places(len).map(|index| (index, expected(index))).collect())
    }

    /// For a word that is costly to work out.
    pub fn at(index: usize, word: u32) -> Self {
        Self(vec![(index, word)])
    }

    /// Spoils the marked places, runs `work`, and checks that it put them right.
    pub fn around<T>(&self, mut output: OnDevice, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.iter().try_for_each(|&(index, word)| output.set_word(index, !word))?;
        let outcome = work()?;
        self.verify(&output)?;
        Ok(outcome)
    }

    pub fn verify(&self, destination: &(impl Words + ?Sized)) -> Result<()> {
        self.0.iter().try_for_each(|&(index, word)| expect_word(destination.word(index)?, word))
    }
}

/// The indices to check among `len`.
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
