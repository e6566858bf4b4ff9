//! Sums for each block of a loop's history, so that those of the typical blocks can be added up.

#[derive(Clone, Default)]
pub struct BlockSums<const N: usize>(Vec<[u64; N]>);

impl<const N: usize> BlockSums<N> {
    pub fn add(&mut self, block: usize, more: [u64; N]) {
        if self.0.len() <= block {
            self.0.resize(block + 1, [0; N]);
        }
        self.0[block] = sum([self.0[block], more]);
    }

    /// Joins neighbours, as the history does when it is full.
    pub fn halve(&mut self) {
        self.0 = self.0.chunks(2).map(|pair| sum(pair.iter().copied())).collect();
    }

    pub fn total(&self, blocks: &[usize]) -> [u64; N] {
        sum(blocks.iter().filter_map(|&block| self.0.get(block).copied()))
    }
}

fn sum<const N: usize>(all: impl IntoIterator<Item = [u64; N]>) -> [u64; N] {
    let add =
        |sum: [u64; N], more: [u64; N]| std::array::from_fn(|at| sum[at].saturating_add(more[at]));
    all.into_iter().fold([0; N], add)
}
