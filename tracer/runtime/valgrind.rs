//! Requests to valgrind, for a program that runs under it. Anywhere else they do nothing.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::thread_cache::spread;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const STACK_REGISTER: usize = 0x1501;
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;
const LISTED_BLOCKS: usize = 1 << 20;
const MAX_PROBES: usize = 32;

/// The tracer's heap blocks, by a hash of their address. A hash table points into the middle of its
/// block, which the leak check would report as possibly lost. Only valgrind makes this resident.
static BLOCKS: [AtomicUsize; LISTED_BLOCKS] = [const { AtomicUsize::new(0) }; _];

#[inline(always)]
pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0, 0) != 0
}

/// Otherwise a switch to it may be taken for a huge stack frame.
pub fn register_stack(stack: Range<usize>) {
    request(STACK_REGISTER, stack.start, stack.end);
}

/// For the calling thread. Each `true` needs a `false` later.
pub fn mute(is_muted: bool) {
    request(CHANGE_ERROR_DISABLEMENT, if is_muted { 1 } else { usize::MAX }, 0);
}

#[inline(always)]
pub fn note_allocation(block: *mut u8) {
    if is_running() {
        replace_entry(block as usize, 0, block as usize);
    }
}

#[inline(always)]
pub fn note_free(block: *mut u8) {
    if is_running() {
        replace_entry(block as usize, block as usize, 0);
    }
}

#[cold]
fn replace_entry(block: usize, old: usize, new: usize) {
    let entries = (0..MAX_PROBES).map(|probe| &BLOCKS[(spread(block) + probe) % LISTED_BLOCKS]);
    for entry in entries {
        if entry.compare_exchange(old, new, Relaxed, Relaxed).is_ok() {
            return;
        }
    }
}

/// Valgrind knows these rotations, which add up to none, as the start of a request.
#[inline(always)]
fn request(kind: usize, first: usize, second: usize) -> usize {
    let (arguments, mut answer) = ([kind, first, second, 0, 0, 0], 0);
    // SAFETY: on a real processor the instructions change only the flags.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") answer, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") arguments.as_ptr(), inout("x3") answer, options(nostack),
        );
    }
    answer
}
