//! Every driver call is announced on a page that the worker shares with its supervisor, which can
//! then say where a driver crashed or hung. An announcement is a few stores and no system call.
//!
//! One thread of a worker makes driver calls, and they do not nest.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::MmapRaw;
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::model::text;

const NAME_WORDS: usize = 8;

#[repr(C)]
struct Slots {
    /// Incremented when a call begins and when it returns, so it is odd during one.
    step: AtomicU64,
    name: [AtomicU64; NAME_WORDS],
}

/// A worker's most recent driver call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LastCall {
    pub name: String,
    /// Changes whenever a call begins or returns.
    pub step: u64,
}

impl LastCall {
    pub fn has_returned(&self) -> bool {
        self.step.is_multiple_of(2)
    }
}

pub struct CallPage(MmapRaw);

impl CallPage {
    /// A blank page, and the file through which a worker can map it.
    pub fn create() -> io::Result<(Self, File)> {
        let file = File::from(memfd_create("cltop-calls", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(size_of::<Slots>() as u64)?;
        Ok((Self::map(&file)?, file))
    }

    pub fn map(file: &File) -> io::Result<Self> {
        let map = MmapRaw::map_raw(file)?;
        if map.len() < size_of::<Slots>() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self(map))
    }

    fn slots(&self) -> &Slots {
        // SAFETY: the mapping is page-aligned, long enough and lives as long as `self`. Any bits
        // are a valid `Slots`, and both processes touch it through atomics only.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn enter(&self, name: &str) {
        let mut words = [0_u64; NAME_WORDS];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let length = name.len().min(bytes.len());
        bytes[..length].copy_from_slice(&name.as_bytes()[..length]);
        for (slot, word) in self.slots().name.iter().zip(words) {
            slot.store(word, Relaxed);
        }
        self.advance();
    }

    pub fn advance(&self) {
        let step = &self.slots().step;
        step.store(step.load(Relaxed).wrapping_add(1), Release);
    }

    /// The name can be torn while the worker runs. It is whole once the worker is stuck or dead.
    pub fn last_call(&self) -> Option<LastCall> {
        let step = self.slots().step.load(Acquire);
        let words = self.slots().name.each_ref().map(|slot| slot.load(Relaxed));
        (step > 0).then(|| LastCall { name: text::name(bytemuck::cast_slice(&words)), step })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_mapping_sees_the_call_and_its_return() {
        let (supervisor, file) = CallPage::create().unwrap();
        let worker = CallPage::map(&file).unwrap();
        assert_eq!(supervisor.last_call(), None);

        worker.enter("clEnqueueNDRangeKernel");
        worker.advance();
        assert!(supervisor.last_call().unwrap().has_returned());

        worker.enter("clFinish");
        let call = supervisor.last_call().unwrap();
        assert_eq!((call.name.as_str(), call.has_returned()), ("clFinish", false));
    }
}
