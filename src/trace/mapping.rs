//! A traced process's shared memory, as cltop holds it.

use std::fs::File;
use std::io;
use std::ops::Deref;

use memmap2::MmapRaw;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};

use crate::wire::Region;

pub struct MappedRegion(MmapRaw);

impl MappedRegion {
    /// Refuses a file that could shrink, since reading past its end would kill cltop.
    pub fn new(file: &File) -> io::Result<Self> {
        let seals = SealFlag::from_bits_truncate(fcntl(file, FcntlArg::F_GET_SEALS)?);
        if !seals.contains(SealFlag::F_SEAL_SHRINK) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mapping = MmapRaw::map_raw(file)?;
        let has_its_size = mapping.len() == size_of::<Region>();
        has_its_size.then_some(Self(mapping)).ok_or(io::ErrorKind::InvalidData.into())
    }
}

impl Deref for MappedRegion {
    type Target = Region;

    fn deref(&self) -> &Region {
        // SAFETY: the mapping is page-aligned and keeps a region's size, and a region is all
        // atomics, which any bytes make and any process may change.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
