//! A cache for one thread, in which a look-up takes no lock.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// Fibonacci hashing.
#[inline(always)]
pub fn spread(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
}

/// The same for a table whose length is a power of two, in two instructions. Addresses differ in
/// their lower half.
#[inline(always)]
pub fn place<const LENGTH: usize>(key: usize) -> usize {
    ((key as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - LENGTH.ilog2())) as usize
}

/// It is two-way set-associative, since two of a step's 30 kernels mostly share a hash. An entry is
/// taken out while it is used, so a callback that calls OpenCL finds it empty.
pub struct Cache<T, const ENTRIES: usize>([Cell<Option<T>>; ENTRIES]);

impl<T, const ENTRIES: usize> Cache<T, ENTRIES> {
    pub fn new() -> Self {
        Self([const { Cell::new(None) }; ENTRIES])
    }

    /// The first of the key's two entries.
    #[inline(always)]
    pub fn entry(&self, key: usize) -> &Cell<Option<T>> {
        &self.0[place::<ENTRIES>(key)]
    }

    #[inline(always)]
    fn second_entry(&self, key: usize) -> &Cell<Option<T>> {
        &self.0[place::<ENTRIES>(key) ^ 1]
    }

    /// The entry for `key`, if it `is_valid`, which must leave the cache alone.
    #[inline(always)]
    pub fn get(&self, key: usize, is_valid: impl Fn(&T) -> bool) -> Option<Borrowed<'_, T>> {
        // SAFETY: nothing changes the entry while `is_valid` looks at it.
        let has =
            |entry: &Cell<Option<T>>| unsafe { &*entry.as_ptr() }.as_ref().is_some_and(&is_valid);
        let mut entry = self.entry(key);
        if !has(entry) {
            std::hint::cold_path();
            entry = Some(self.second_entry(key)).filter(|entry| has(entry))?;
        }
        Borrowed::take(entry)
    }

    /// As [`Self::get`], but the entry stays in its place.
    ///
    /// # Safety
    /// The reference is not used once the cache may have changed, as it may in any call to a driver.
    #[inline(always)]
    pub unsafe fn peek(&self, key: usize, is_valid: impl Fn(&T) -> bool) -> Option<&T> {
        // SAFETY: passed on to the caller.
        unsafe {
            match &*self.entry(key).as_ptr() {
                Some(value) if is_valid(value) => Some(value),
                _ => {
                    std::hint::cold_path();
                    (*self.second_entry(key).as_ptr()).as_ref().filter(|value| is_valid(value))
                }
            }
        }
    }

    /// The entry for `key`, which `load` replaces unless it `is_valid`.
    #[inline(always)]
    pub fn get_or_load(
        &self,
        key: usize,
        is_valid: impl Fn(&T) -> bool,
        load: impl FnOnce() -> Option<T>,
    ) -> Option<Borrowed<'_, T>> {
        match self.get(key, is_valid) {
            None => {
                let (entry, value) = (self.entry(key), ManuallyDrop::new(load()?));
                if let Some(older) = entry.take() {
                    evict(self.second_entry(key).replace(Some(older)));
                }
                Some(Borrowed { entry, value })
            }
            found => found,
        }
    }
}

/// Goes back into its cache when it is dropped.
pub struct Borrowed<'a, T> {
    entry: &'a Cell<Option<T>>,
    value: ManuallyDrop<T>,
}

impl<'a, T> Borrowed<'a, T> {
    #[inline(always)]
    fn take(entry: &'a Cell<Option<T>>) -> Option<Self> {
        Some(Self { entry, value: ManuallyDrop::new(entry.take()?) })
    }
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Borrowed<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Borrowed<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.value) };
        if let Some(other) = self.entry.replace(Some(value)) {
            evict(other);
        }
    }
}

#[cold]
fn evict<T>(_value: T) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_keys_with_one_hash_are_each_loaded_once() {
        let (cache, loads) = (Cache::<usize, 4>::new(), Cell::new(0));
        let other = (1..).find(|&key| place::<4>(key) == place::<4>(0)).unwrap();
        for key in [0, other].repeat(5) {
            let load = || Some(key).inspect(|_| loads.set(loads.get() + 1));
            assert_eq!(cache.get_or_load(key, |&value| value == key, load).as_deref(), Some(&key));
        }
        assert_eq!(loads.get(), 2);
    }
}
