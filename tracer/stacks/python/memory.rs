//! Reads the interpreter's memory, in aligned words.

use std::ffi::{c_int, c_ulong};
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::system;

const WORD: usize = size_of::<usize>();
const PR_GET_SECCOMP: c_int = 21;

unsafe extern "C" {
    fn process_vm_readv(
        process: c_int,
        local: *const [usize; 2],
        local_count: c_ulong,
        remote: *const [usize; 2],
        remote_count: c_ulong,
        flags: c_ulong,
    ) -> isize;
    fn prctl(option: c_int, ...) -> c_int;
}

pub struct Memory {
    /// Reads go through the kernel, which reports a bad address in place of a crash.
    checked: Option<CheckedReader>,
}

enum CheckedReader {
    SystemCall {
        thread: c_int,
    },
    /// Slower. It is for threads with a seccomp filter, since many forbid that call, on pain of death.
    MemoryFile(Option<File>),
}

impl Memory {
    /// # Safety
    /// Every address that is read must stay mapped meanwhile.
    pub unsafe fn direct() -> Self {
        Self { checked: None }
    }

    pub fn checked() -> Self {
        // SAFETY: this option takes no argument.
        let reader = if unsafe { prctl(PR_GET_SECCOMP) } == 0 {
            // The thread's id still works once the main thread has ended.
            CheckedReader::SystemCall { thread: system::gettid() }
        } else {
            let open = || File::open("/proc/thread-self/mem").ok();
            CheckedReader::MemoryFile(system::without_cancellation(open))
        };
        Self { checked: Some(reader) }
    }

    #[inline]
    pub fn read(&self, address: usize, out: &mut [usize]) -> Option<()> {
        if address < 4096 || !address.is_multiple_of(WORD) {
            return None;
        }
        match &self.checked {
            Some(reader) => reader.gather(&[[address, size_of_val(out)]], out),
            None => {
                // SAFETY: whoever made `self` has vouched for the address.
                (0..out.len()).for_each(|index| out[index] = unsafe { load(address, index) });
                Some(())
            }
        }
    }

    #[inline]
    pub fn word(&self, address: usize) -> Option<usize> {
        let mut word = [0];
        self.read(address, &mut word).map(|()| word[0])
    }
}

/// # Safety
/// The word is mapped.
#[inline]
unsafe fn load(address: usize, index: usize) -> usize {
    // SAFETY: passed on to the caller.
    unsafe { (address as *const usize).add(index).read_volatile() }
}

impl CheckedReader {
    /// Each span is an address and a number of bytes.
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

impl Drop for CheckedReader {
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
        if let Some(reader) = &memory.checked {
            let mut now = vec![0; self.words.len()];
            return reader.gather(&self.spans, &mut now).is_some() && now == self.words;
        }
        let mut rest = &self.words[..];
        self.spans.iter().all(|&[address, bytes]| {
            let words = rest.split_off(..bytes / WORD).unwrap_or_default();
            // SAFETY: whoever made `memory` has vouched for the address.
            words.iter().enumerate().all(|(index, &word)| unsafe { load(address, index) } == word)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn through_file() -> Memory {
        Memory { checked: Some(CheckedReader::MemoryFile(File::open("/proc/self/mem").ok())) }
    }

    #[test]
    fn a_log_holds_until_a_word_changes() {
        // SAFETY: only `words` is read.
        for memory in &[unsafe { Memory::direct() }, Memory::checked(), through_file()] {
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
    fn a_checked_read_of_unmapped_memory_fails() {
        for memory in [Memory::checked(), through_file()] {
            assert_eq!([8192, 1 << 60].map(|address| memory.word(address)), [None, None]);
        }
    }
}
