//! Verifies a benchmark's output by comparing a few words with their expected values. Comparing
//! whole buffers would take longer than the benchmark.

use super::error::{Result, expect_word};
use crate::worker::driver::{DeviceArray, Queue, Svm, WORD};

/// Besides the first and the last word.
const RANDOM_INDICES: usize = 6;

/// Memory at either end of a transfer.
pub trait WordAccess {
    fn word(&self, index: usize) -> Result<u32>;
    fn set_word(&mut self, index: usize, word: u32) -> Result<()>;
}

/// Indices, each with the word expected there.
pub struct SpotChecks(Vec<(usize, u32)>);

impl SpotChecks {
    /// Writes new random words to the source of a transfer, to be expected at its destination.
    pub fn write_random(source: &mut (impl WordAccess + ?Sized), len: usize) -> Result<Self> {
        let checks: Vec<_> = checked_indices(len).map(|index| (index, fastrand::u32(..))).collect();
        checks.iter().try_for_each(|&(index, word)| source.set_word(index, word))?;
        Ok(Self(checks))
    }

    /// For memory in which `expected` gives the word at each index.
    pub fn computed(len: usize, expected: impl Fn(usize) -> u32) -> Self {
        Self(checked_indices(len).map(|index| (index, expected(index))).collect())
    }

    /// Checks a single word, for when the expected value is expensive to compute.
    pub fn at(index: usize, word: u32) -> Self {
        Self(vec![(index, word)])
    }

    /// Writes wrong values at the checked indices, runs `work`, and verifies its output.
    pub fn verify_after<T>(
        &self,
        mut output: OnDevice,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.0.iter().try_for_each(|&(index, word)| output.set_word(index, !word))?;
        let outcome = work()?;
        self.verify(&output)?;
        Ok(outcome)
    }

    pub fn verify(&self, destination: &(impl WordAccess + ?Sized)) -> Result<()> {
        self.0.iter().try_for_each(|&(index, word)| expect_word(destination.word(index)?, word))
    }
}

/// The indices to check among `len`.
fn checked_indices(len: usize) -> impl Iterator<Item = usize> {
    let random = (0..RANDOM_INDICES).map(|_| fastrand::usize(..len));
    random.chain([0, len - 1]).collect::<std::collections::BTreeSet<_>>().into_iter()
}

impl WordAccess for [u32] {
    fn word(&self, index: usize) -> Result<u32> {
        Ok(self[index])
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        self[index] = word;
        Ok(())
    }
}

pub struct OnDevice<'a>(pub &'a Queue, pub &'a DeviceArray<'a>);

impl WordAccess for OnDevice<'_> {
    fn word(&self, index: usize) -> Result<u32> {
        Ok(self.0.word(self.1, index)?)
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        self.0.write(self.1, index, &[word])?;
        // Another queue may read it next.
        Ok(self.0.finish()?)
    }
}

pub struct InSvm<'a>(pub &'a Queue, pub &'a Svm);

impl WordAccess for InSvm<'_> {
    fn word(&self, index: usize) -> Result<u32> {
        let mut word = [0];
        self.1.read(self.0, index * WORD, &mut word)?;
        Ok(word[0])
    }

    fn set_word(&mut self, index: usize, word: u32) -> Result<()> {
        Ok(self.1.write(self.0, index * WORD, &[word])?)
    }
}
