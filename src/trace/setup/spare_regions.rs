//! Keeps regions ready for processes whose seccomp filters may not let them make their own.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::Acquire;

use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};

use crate::trace::records::mapped_region::MappedRegion;
use crate::wire::seccomp::{Claims, OFFER_FILE, Offer, SPARE_REGIONS, ThreadStatus, region_offset};

pub struct SpareRegions {
    file: File,
    claims: MmapRaw,
    /// Whether each region has been passed on.
    is_taken: Vec<bool>,
}

impl SpareRegions {
    /// Offers them in a run's directory.
    pub fn offer(directory: &Path) -> io::Result<Self> {
        let status =
            ThreadStatus::read(|path| fs::read(path).ok()).ok_or(io::ErrorKind::NotFound)?;
        // Growing a file past this limit would kill cltop.
        let (limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        let count = (0..=SPARE_REGIONS).rfind(|&count| region_offset(count) as u64 <= limit);
        let count = count.ok_or(io::ErrorKind::FileTooLarge)?;
        let file =
            File::from(memfd_create("cltop", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        file.set_len(region_offset(count) as u64)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        let claims = MmapOptions::new().len(size_of::<Claims>()).map_raw(&file)?;
        let offer = Offer {
            filters: status.filters,
            pid: status.pid.into(),
            descriptor: file.as_raw_fd() as u64,
            inode: file.metadata()?.ino(),
        };
        fs::write(directory.join(OFFER_FILE), offer.encode())?;
        Ok(Self { file, claims, is_taken: vec![false; count] })
    }

    /// The pids and regions of the processes that have claimed one since the last call.
    pub fn newly_claimed(&mut self) -> Vec<(u32, io::Result<MappedRegion>)> {
        // SAFETY: the mapping is page-aligned and keeps its size, and any bytes make valid atomics.
        let claims = unsafe { &*self.claims.as_ptr().cast::<Claims>() };
        let regions =
            self.is_taken.iter_mut().enumerate().take(claims.count.load(Acquire) as usize);
        let take = |(index, is_taken): (usize, &mut bool)| {
            let pid =
                Some(claims.pids[index].load(Acquire)).filter(|&pid| pid != 0 && !*is_taken)?;
            *is_taken = true;
            Some((pid, MappedRegion::within(&self.file, region_offset(index))))
        };
        regions.filter_map(take).collect()
    }
}
