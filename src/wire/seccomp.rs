//! How a process that has confined itself with seccomp gets its [`Region`].
//!
//! Making a memory file and passing it over a socket takes calls that no driver needs, so a filter
//! may kill for them. Such a process opens a file of cltop's instead, and claims a region in it.

use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Region;

/// In the run's directory. It holds an [`Offer`].
pub const OFFER_FILE: &str = "spare-regions";
/// The file is sparse, so these cost nothing until they are used.
pub const SPARE_REGIONS: usize = 4096;
/// The largest page of any system.
const ALIGNMENT: usize = 64 << 10;

/// The start of the file. The regions follow.
#[repr(C)]
pub struct Claims {
    pub count: AtomicU64,
    /// Each region's process, once the region is ready to be read.
    pub pids: [AtomicU32; SPARE_REGIONS],
}

pub const fn region_offset(index: usize) -> usize {
    size_of::<Claims>().next_multiple_of(ALIGNMENT)
        + index * size_of::<Region>().next_multiple_of(ALIGNMENT)
}

/// Where the file is, and who needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Offer {
    /// Those that cltop has itself, such as a container's. They let it use sockets and memory files.
    pub filters: u64,
    pub pid: u64,
    pub descriptor: u64,
    /// If cltop has died, its pid may be another process's.
    pub inode: u64,
}

impl Offer {
    pub fn encode(self) -> Vec<u8> {
        [self.filters, self.pid, self.descriptor, self.inode].map(u64::to_ne_bytes).concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words: [[u8; 8]; 4] = bytes.as_chunks().0.try_into().ok()?;
        let [filters, pid, descriptor, inode] = words.map(u64::from_ne_bytes);
        Some(Self { filters, pid, descriptor, inode })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ThreadStatus {
    /// As `/proc` knows the process, which `getpid` does not tell in another pid namespace.
    pub pid: u32,
    pub filters: u64,
}

impl ThreadStatus {
    /// Of the calling thread.
    pub fn read(read_file: impl FnOnce(&Path) -> Option<Vec<u8>>) -> Option<Self> {
        let status = read_file("/proc/thread-self/status".as_ref())?;
        let number = |name: &[u8]| {
            let value =
                status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name))?;
            str::from_utf8(value).ok()?.trim().parse::<u64>().ok()
        };
        // Before Linux 5.9 only the mode is given.
        let least = number(b"Seccomp:").unwrap_or(0).min(1);
        let filters = number(b"Seccomp_filters:").unwrap_or(0).max(least);
        Some(Self { pid: number(b"Tgid:")?.try_into().ok()?, filters })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_are_counted_on_old_kernels_too_and_a_name_cannot_imitate_them() {
        let filters = |rest: &str| {
            let status = [&b"Name:\t\xffSeccomp:\t2\nTgid:\t71\n"[..], rest.as_bytes()].concat();
            ThreadStatus::read(|_| Some(status)).map(|status| (status.pid, status.filters))
        };
        assert_eq!(filters(""), Some((71, 0)));
        assert_eq!(filters("Seccomp:\t2\n"), Some((71, 1)));
        assert_eq!(filters("Seccomp:\t2\nSeccomp_filters:\t3\n"), Some((71, 3)));
    }

    #[test]
    fn only_a_whole_offer_is_read() {
        let mut random = fastrand::Rng::with_seed(3);
        let [filters, pid, descriptor, inode] = [(); 4].map(|()| random.u64(..));
        let offer = Offer { filters, pid, descriptor, inode };
        let bytes = offer.encode();
        assert_eq!(Offer::decode(&bytes), Some(offer));
        assert!((0..bytes.len()).all(|length| Offer::decode(&bytes[..length]).is_none()));
    }
}
