//! Reads the interpreter's memory, in aligned words.

use std::ffi::{c_int, c_ulong};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime::side_stack;
use crate::runtime::system::{self, PAGE_BYTES};
use crate::wire::seccomp::ThreadStatus;

const WORD: usize = size_of::<usize>();

/// Pages in which a read has been found to work, each in the entry of its number. They stop the junk
/// that an unknown build of Python would lead to, for less than a system call a word.
static CHECKED_PAGES: [AtomicUsize; 1024] = [const { AtomicUsize::new(usize::MAX) }; _];

unsafe extern "C" {
    fn process_vm_readv(
        process: c_int,
        local: *const [usize; 2],
        local_count: c_ulong,
        remote: *const [usize; 2],
        remote_count: c_ulong,
        flags: c_ulong,
    ) -> isize;
}

pub struct Memory {
    /// The kernel reports an address that goes away during the read, in place of a crash.
    kernel: Option<KernelReader>,
}

enum KernelReader {
    SystemCall {
        thread: c_int,
    },
    /// Slower. It is for threads with a seccomp filter, since many forbid that call, on pain of death.
    MemoryFile(Option<File>),
}

impl Memory {
    /// # Safety
    /// The interpreter must keep its frames, and all that they point to, meanwhile.
    pub unsafe fn direct() -> Self {
        Self { kernel: None }
    }

    #[cold]
    pub fn through_kernel() -> Self {
        let reader = side_stack::run(KernelReader::open);
        Self { kernel: Some(reader.unwrap_or(KernelReader::MemoryFile(None))) }
    }

    #[inline]
    pub fn read(&self, address: usize, out: &mut [usize]) -> Option<()> {
        if address < 4096 || !address.is_multiple_of(WORD) {
            return None;
        }
        match &self.kernel {
            Some(reader) => reader.gather(&[[address, size_of_val(out)]], out),
            None => {
                is_checked(address, size_of_val(out)).then_some(())?;
                // SAFETY: the words have been checked, and whoever made `self` vouches that they stay.
                (0..out.len()).for_each(|index| out[index] = unsafe { load(address, index) });
                Some(())
            }
        }
    }

    /// The words that hold the bytes at `offsets`, in an object of which `bytes` can be read.
    #[inline(always)]
    pub fn fields<const N: usize>(
        &self,
        address: usize,
        bytes: usize,
        offsets: [usize; N],
    ) -> Option<[usize; N]> {
        if self.kernel.is_some() {
            return self.fields_through_kernel(address, offsets);
        }
        (address.is_multiple_of(WORD) && is_checked(address, bytes)).then_some(())?;
        // SAFETY: as in `read`.
        Some(offsets.map(|at| unsafe { load(address, at.min(bytes - 1) / WORD) }))
    }

    #[cold]
    fn fields_through_kernel<const N: usize>(
        &self,
        address: usize,
        offsets: [usize; N],
    ) -> Option<[usize; N]> {
        let (spans, mut words) =
            (offsets.map(|at| [address.wrapping_add(at / WORD * WORD), WORD]), [0; N]);
        self.kernel.as_ref()?.gather(&spans, &mut words).map(|()| words)
    }

    #[inline]
    pub fn word(&self, address: usize) -> Option<usize> {
        self.fields(address, WORD, [0]).map(|[word]| word)
    }
}

#[inline(always)]
fn is_checked(address: usize, bytes: usize) -> bool {
    let page = address / PAGE_BYTES;
    address % PAGE_BYTES + bytes <= PAGE_BYTES
        && CHECKED_PAGES[page % CHECKED_PAGES.len()].load(Relaxed) == page
        || check_pages(address, bytes)
}

#[inline(never)]
fn check_pages(address: usize, bytes: usize) -> bool {
    let Some(end) = address.checked_add(bytes) else { return false };
    (address / PAGE_BYTES..end.div_ceil(PAGE_BYTES)).all(|page| {
        let entry = &CHECKED_PAGES[page % CHECKED_PAGES.len()];
        entry.load(Relaxed) == page || {
            let is_readable = system::is_readable(page * PAGE_BYTES);
            is_readable.then(|| entry.store(page, Relaxed)).is_some()
        }
    })
}

/// # Safety
/// The word is mapped.
#[inline]
unsafe fn load(address: usize, index: usize) -> usize {
    // SAFETY: passed on to the caller.
    unsafe { (address as *const usize).add(index).read_volatile() }
}

impl KernelReader {
    fn open() -> Self {
        // Any thread may give this one a filter at any time, and a filter may forbid `prctl`.
        let status = ThreadStatus::read(system::read_file);
        if status.is_some_and(|status| status.filters == 0) {
            // The thread's id still works once the main thread has ended.
            Self::SystemCall { thread: system::gettid() }
        } else {
            Self::MemoryFile(File::open("/proc/thread-self/mem").ok())
        }
    }

    /// Each span is an address and a number of bytes.
    #[cold]
    fn gather(&self, spans: &[[usize; 2]], out: &mut [usize]) -> Option<()> {
        // SAFETY: any bytes make valid words.
        let (_, mut out, _) = unsafe { out.align_to_mut::<u8>() };
        match self {
            &Self::SystemCall { thread } => {
                let local = [out.as_mut_ptr() as usize, out.len()];
                // SAFETY: the kernel writes only to `out`, and checks the spans.
                let bytes = unsafe {
                    process_vm_readv(thread, &local, 1, spans.as_ptr(), spans.len() as _, 0)
                };
                (bytes == out.len() as isize).then_some(())
            }
            Self::MemoryFile(file) => system::without_cancellation(|| {
                spans.iter().try_for_each(|&[address, bytes]| {
                    file.as_ref()?.read_exact_at(out.split_off_mut(..bytes)?, address as u64).ok()
                })
            }),
        }
    }
}

impl Drop for KernelReader {
    fn drop(&mut self) {
        if let Self::MemoryFile(file) = self {
            system::without_cancellation(|| drop(file.take()));
        }
    }
}

/// The words that a result was worked out from, in the order of reading. The result holds for as
/// long as they do.
#[derive(Default)]
pub struct ReadLog {
    /// The address and the bytes of each span.
    spans: Vec<[usize; 2]>,
    words: Vec<usize>,
}

impl ReadLog {
    /// Of one read. A code object's long line table is told by its length and its start.
    const MAX_WORDS: usize = 128;

    pub fn bytes(&mut self, memory: &Memory, address: usize, bytes: usize) -> Option<Vec<u8>> {
        let mut words = vec![0; bytes.div_ceil(WORD)];
        memory.read(address, &mut words)?;
        self.add(address, &words[..words.len().min(Self::MAX_WORDS)]);
        Some(words.iter().flat_map(|word| word.to_le_bytes()).take(bytes).collect())
    }

    pub fn word(&mut self, memory: &Memory, address: usize) -> Option<usize> {
        memory.word(address).inspect(|&word| self.add(address, &[word]))
    }

    pub fn append(&mut self, other: &Self) {
        self.spans.extend(&other.spans);
        self.words.extend(&other.words);
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&*self.spans) + size_of_val(&*self.words)
    }

    fn add(&mut self, address: usize, words: &[usize]) {
        match self.spans.last_mut() {
            Some([start, bytes]) if *start + *bytes == address => *bytes += size_of_val(words),
            _ => self.spans.push([address, size_of_val(words)]),
        }
        self.words.extend(words);
    }

    /// Stops at the first difference. So it reads only what the first reader would read again.
    #[inline]
    pub fn still_holds(&self, memory: &Memory) -> bool {
        if let Some(reader) = &memory.kernel {
            return self.is_confirmed_by(reader);
        }
        let mut rest = &self.words[..];
        self.spans.iter().all(|&[address, bytes]| {
            let words = rest.split_off(..bytes / WORD).unwrap_or_default();
            // SAFETY: the address was checked when it was logged, and the words before it still lead there.
            words.iter().enumerate().all(|(index, &word)| unsafe { load(address, index) } == word)
        })
    }

    #[cold]
    fn is_confirmed_by(&self, reader: &KernelReader) -> bool {
        let mut now = vec![0; self.words.len()];
        reader.gather(&self.spans, &mut now).is_some() && now == self.words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through_file() -> Memory {
        Memory { kernel: Some(KernelReader::MemoryFile(File::open("/proc/self/mem").ok())) }
    }

    #[test]
    fn a_log_holds_until_a_word_changes() {
        // SAFETY: only `words` is read.
        for memory in &[unsafe { Memory::direct() }, Memory::through_kernel(), through_file()] {
            let (words, mut log) = ([0x61, 0x62, 7, 9].map(AtomicUsize::new), ReadLog::default());
            let start = words.as_ptr() as usize;
            assert_eq!(log.bytes(memory, start, 9).unwrap(), b"a\0\0\0\0\0\0\0b");
            assert_eq!(log.word(memory, start + 24), Some(9));
            words[2].store(8, Relaxed);
            assert!(log.still_holds(memory));
            words[3].store(8, Relaxed);
            assert!(!log.still_holds(memory));
        }
    }

    #[test]
    fn a_read_of_unmapped_memory_fails() {
        // SAFETY: nothing is there to go away.
        for memory in [unsafe { Memory::direct() }, Memory::through_kernel(), through_file()] {
            assert_eq!([8192, 1 << 60].map(|address| memory.word(address)), [None, None]);
        }
    }
}
