//! The names of the kernels that a memory object has been an argument of.

use crate::wire::{MAX_BOUND_KERNELS, MAX_KERNEL_NAMES};

/// Stands for the kernels past the limit on names.
const NAMELESS: u16 = MAX_KERNEL_NAMES as u16;
const UNUSED: u16 = u16::MAX;
const INLINE: usize = 4;

/// A temporary buffer meets few kernels, and then takes no allocation.
pub struct BoundKernels {
    first: [u16; INLINE],
    rest: Vec<u16>,
}

impl BoundKernels {
    pub const NONE: Self = Self { first: [UNUSED; _], rest: Vec::new() };

    pub fn is_empty(&self) -> bool {
        self.first[0] == UNUSED
    }

    /// Says whether the name is new, and there was room for it.
    #[inline]
    pub fn insert(&mut self, name: Option<u32>) -> bool {
        let name = name.map_or(NAMELESS, |name| name as u16);
        if let Some(entry) = self.first.iter_mut().find(|entry| [name, UNUSED].contains(entry)) {
            return std::mem::replace(entry, name) == UNUSED;
        }
        let is_new = INLINE + self.rest.len() < MAX_BOUND_KERNELS && !self.rest.contains(&name);
        self.rest.extend(is_new.then_some(name));
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_is_new_once_up_to_the_limit() {
        let mut kernels = BoundKernels::NONE;
        assert!(kernels.is_empty() && kernels.insert(None) && !kernels.is_empty());
        let mut count_new = || (0..99).filter(|&name| kernels.insert(Some(name / 2))).count();
        assert_eq!([count_new(), count_new()], [MAX_BOUND_KERNELS - 1, 0]);
    }
}
