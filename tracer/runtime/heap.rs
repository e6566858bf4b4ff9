//! The memory of an injected tracer, which is given back after each attachment.
//!
//! The C library has an arena for each few threads, and keeps what each has held at its fullest. So
//! blocks that come and go in all of them would grow the program with each attachment.
//!
//! Each size class has its own span of addresses, and a bit for each block. It takes no lock.

use std::alloc::Layout;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::side_stack;
use super::system::{self, MAP_PRIVATE_ANONYMOUS_NORESERVE, PAGE_BYTES, PROT_READ_WRITE};

const WORD_BITS: usize = u64::BITS as usize;
/// A page's bits are then all in one word.
const SMALLEST_BYTES: usize = PAGE_BYTES / WORD_BITS;
/// Each has blocks twice as large as the one before, up to 128 KiB.
const CLASSES: usize = 12;
const SPAN_BYTES: usize = 4 << 20;
const HEAP_BYTES: usize = CLASSES * SPAN_BYTES;
/// It bounds the search for a free block.
const MAX_WORDS: usize = 128;
const MADV_DONTNEED: c_int = 4;
const MADV_NOHUGEPAGE: c_int = 15;
const FREED_BYTE: u8 = 0xa5;

static HEAP: OnceLock<Heap> = OnceLock::new();

unsafe extern "C" {
    fn madvise(start: usize, bytes: usize, advice: c_int) -> c_int;
}

pub struct Heap {
    start: usize,
    /// As the C library's heap does under `MALLOC_PERTURB_`, so that a later use shows.
    overwrites_freed: bool,
    classes: Box<[Class]>,
}

struct Class {
    in_use: [AtomicU64; MAX_WORDS],
    /// How many of the first blocks have ever been used.
    touched: AtomicUsize,
}

/// From now on the tracer's allocations go here first, if there is room for the mapping.
pub fn start() {
    if get().is_none()
        && let Some(heap) = Heap::new(std::env::var_os("MALLOC_PERTURB_").is_some())
    {
        let _ = HEAP.set(heap);
    }
}

/// Gives the system the pages that nothing uses, of the heap and of the tracer's stacks.
pub fn give_back() {
    get().inspect(|heap| heap.give_back());
    side_stack::for_each_idle(|stack| {
        // SAFETY: an idle stack holds nothing.
        _ = unsafe { madvise(stack.start, stack.len(), MADV_DONTNEED) }
    });
}

#[inline]
pub fn get() -> Option<&'static Heap> {
    HEAP.get()
}

impl Heap {
    fn new(overwrites_freed: bool) -> Option<Self> {
        let flags = MAP_PRIVATE_ANONYMOUS_NORESERVE;
        // SAFETY: the mapping is new, and is never removed. That is the sanitizer's signature.
        let start = unsafe {
            let start = system::mmap(0, HEAP_BYTES, PROT_READ_WRITE, flags, -1, 0);
            let start = usize::try_from(start).ok()?;
            madvise(start, HEAP_BYTES, MADV_NOHUGEPAGE);
            // LeakSanitizer would call a block of the C library's leaked if only this points to it.
            if let Some(add_root) = system::global_symbol(c"__lsan_register_root_region") {
                std::mem::transmute::<usize, extern "C" fn(usize, usize)>(add_root)(
                    start, HEAP_BYTES,
                );
            }
            start
        };
        let class = |_| Class { in_use: [const { AtomicU64::new(0) }; _], touched: 0.into() };
        Some(Self { start, overwrites_freed, classes: (0..CLASSES).map(class).collect() })
    }

    /// The lowest free block, which keeps those in use together. `None` if its class has none.
    pub fn allocate(&self, layout: Layout) -> Option<*mut u8> {
        let bytes = layout.pad_to_align().size().max(SMALLEST_BYTES).next_power_of_two();
        let number = (bytes / SMALLEST_BYTES).ilog2() as usize;
        let class = self.classes.get(number).filter(|_| layout.align() <= PAGE_BYTES)?;
        let blocks = SPAN_BYTES / bytes;
        let mut words = class.in_use.iter().zip((0..blocks).step_by(WORD_BITS));
        let block = words.find_map(|(word, first)| {
            let lowest_free = |bits: u64| bits.trailing_ones() as usize;
            let room = WORD_BITS.min(blocks - first);
            let claim = |bits| (lowest_free(bits) < room).then(|| bits | 1 << lowest_free(bits));
            Some(first + lowest_free(word.fetch_update(Acquire, Relaxed, claim).ok()?))
        })?;
        if class.touched.load(Relaxed) <= block {
            class.touched.fetch_max(block + 1, Relaxed);
        }
        Some((self.start + number * SPAN_BYTES + block * bytes) as *mut u8)
    }

    /// Says whether the block was one of this heap's.
    ///
    /// # Safety
    /// The block has been allocated, and is not used again.
    pub unsafe fn free(&self, block: *mut u8) -> bool {
        let offset = (block as usize).wrapping_sub(self.start);
        let number = offset / SPAN_BYTES;
        let Some(class) = self.classes.get(number) else { return false };
        let bytes = SMALLEST_BYTES << number;
        if self.overwrites_freed {
            // SAFETY: the block has that size.
            unsafe { block.write_bytes(FREED_BYTE, bytes) };
        }
        let index = offset % SPAN_BYTES / bytes;
        class.in_use[index / WORD_BITS].fetch_and(!(1 << (index % WORD_BITS)), Release);
        true
    }

    /// Gives the system each page that has no block in use. It claims the blocks meanwhile.
    fn give_back(&self) {
        for (number, class) in self.classes.iter().enumerate() {
            let bytes = SMALLEST_BYTES << number;
            let blocks = PAGE_BYTES.div_ceil(bytes);
            for first in (0..class.touched.load(Relaxed)).step_by(blocks) {
                let word = &class.in_use[first / WORD_BITS];
                let group = u64::MAX >> (WORD_BITS - blocks) << (first % WORD_BITS);
                let claim = |bits| (bits & group == 0).then_some(bits | group);
                if word.fetch_update(Acquire, Relaxed, claim).is_ok() {
                    let start = self.start + number * SPAN_BYTES + first * bytes;
                    // SAFETY: these whole pages are claimed.
                    unsafe { madvise(start, blocks * bytes, MADV_DONTNEED) };
                    word.fetch_and(!group, Release);
                }
            }
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::slice;

    use super::*;

    fn resident_pages(heap: &Heap) -> usize {
        let mut pages = vec![0u8; HEAP_BYTES / PAGE_BYTES];
        // SAFETY: there is a byte for each page of the mapping.
        assert_eq!(unsafe { libc::mincore(heap.start as _, HEAP_BYTES, pages.as_mut_ptr()) }, 0);
        pages.into_iter().filter(|page| page & 1 == 1).count()
    }

    #[test]
    fn blocks_keep_their_bytes_while_others_are_freed_and_given_back() {
        let heap = Heap::new(true).unwrap();
        let churn = |own: u8| {
            let (mut random, mut held) = (fastrand::Rng::with_seed(own.into()), Vec::new());
            for turn in 0..3000 {
                let (size, align) = (random.usize(1..40) << random.u32(..9), 1 << random.u32(..10));
                let block = heap.allocate(Layout::from_size_align(size, align).unwrap()).unwrap();
                assert!((block as usize).is_multiple_of(align));
                // SAFETY: the block has that size.
                held.push(unsafe { slice::from_raw_parts_mut(block, size) });
                held.last_mut().unwrap().fill(own);
                while held.len() > if turn == 2999 { 0 } else { 50 } {
                    let block = held.swap_remove(random.usize(..held.len()));
                    assert!(block.iter().all(|&byte| byte == own));
                    // SAFETY: it is not used again.
                    assert!(unsafe { heap.free(block.as_mut_ptr()) });
                }
                (turn % 100 == 0).then(|| heap.give_back());
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|own| drop(scope.spawn(move || churn(own)))));
        assert!(resident_pages(&heap) > 0);
        heap.give_back();
        assert_eq!(resident_pages(&heap), 0);
    }

    #[test]
    fn what_does_not_fit_is_left_to_another_heap() {
        let heap = Heap::new(false).unwrap();
        let count = |layout| std::iter::from_fn(|| heap.allocate(layout)).count();
        let sizes = [1, 128 << 10, (128 << 10) + 1];
        assert_eq!(sizes.map(|size| count(Layout::array::<u8>(size).unwrap())), [8192, 32, 0]);
        // SAFETY: it is not this heap's.
        assert!(!unsafe { heap.free(&mut 0) });
    }
}
