//! A traced process's shared memory, as cltop holds it.

use std::fs::File;
use std::io;
use std::ops::Deref;

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};

use crate::wire::Region;

pub struct MappedRegion {
    mapping: MmapRaw,
    /// Its file outlives it, and would keep its pages.
    is_part_of_file: bool,
}

impl MappedRegion {
    /// Refuses a file that could shrink, since reading past its end would kill cltop.
    pub fn new(file: &File) -> io::Result<Self> {
        let seals = SealFlag::from_bits_truncate(fcntl(file, FcntlArg::F_GET_SEALS)?);
        if !seals.contains(SealFlag::F_SEAL_SHRINK) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mapping = MmapRaw::map_raw(file)?;
        let has_its_size = mapping.len() == size_of::<Region>();
        let region = Self { mapping, is_part_of_file: false };
        has_its_size.then_some(region).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// One of several in a sealed file of cltop's own.
    pub fn within(file: &File, offset: usize) -> io::Result<Self> {
        let mapping =
            MmapOptions::new().offset(offset as u64).len(size_of::<Region>()).map_raw(file)?;
        Ok(Self { mapping, is_part_of_file: true })
    }
}

impl Drop for MappedRegion {
    fn drop(&mut self) {
        if self.is_part_of_file {
            // SAFETY: nothing borrows the mapping, and zeros are a valid region.
            let _ = unsafe { self.mapping.unchecked_advise(UncheckedAdvice::Remove) };
        }
    }
}

impl Deref for MappedRegion {
    type Target = Region;

    fn deref(&self) -> &Region {
        // SAFETY: the mapping is page-aligned and keeps a region's size, and a region is all
        // atomics, which any bytes make and any process may change.
        unsafe { &*self.mapping.as_ptr().cast() }
    }
}
