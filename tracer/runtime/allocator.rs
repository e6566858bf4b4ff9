//! The tracer's allocator: the C library's, with a reserve for when that fails. An injected tracer
//! tries its own heap first.
//!
//! Rust aborts on a failed allocation, and a program may well recover from running out of memory.
//! The reserve lets the current hook finish. Whatever would add to the tracer's memory for good
//! calls [`require_room`] first.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{guard, heap, side_stack, valgrind};

/// It is never touched, and so never resident, until an allocation fails.
const RESERVE_BYTES: usize = 8 << 20;
const RESERVE_ALIGNMENT: usize = 64;
/// Memory is no longer short once this much can be had.
const TRIAL_BYTES: usize = 1 << 20;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;
static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES]));
/// The reserve is a bump allocator.
static USED_BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_SHORT: AtomicBool = AtomicBool::new(false);

struct WithReserve;

#[repr(align(64))]
struct Reserve(UnsafeCell<[u8; RESERVE_BYTES]>);

// SAFETY: each part of it is given to one owner.
unsafe impl Sync for Reserve {}

fn reserve_start() -> *mut u8 {
    RESERVE.0.get().cast()
}

#[cold]
fn take_from_reserve(layout: Layout) -> *mut u8 {
    IS_SHORT.store(true, Relaxed);
    let bytes = layout.size().next_multiple_of(RESERVE_ALIGNMENT);
    let fits = |end: &usize| *end <= RESERVE_BYTES && layout.align() <= RESERVE_ALIGNMENT;
    USED_BYTES
        .fetch_update(AcqRel, Acquire, |used| used.checked_add(bytes).filter(fits))
        .map_or(std::ptr::null_mut(), |start| reserve_start().wrapping_add(start))
}

// SAFETY: a block is the heap's, the system's, or a part of the reserve that nothing else has.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(block) = heap::get().and_then(|heap| heap.allocate(layout)) {
            return block;
        }
        // SAFETY: passed on to the caller.
        let block = side_stack::leave(|| unsafe { System.alloc(layout) });
        if block.is_null() {
            return take_from_reserve(layout);
        }
        valgrind::note_allocation(block);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        if heap::get().is_some_and(|heap| unsafe { heap.free(block) }) {
            return;
        }
        let start = (block as usize).wrapping_sub(reserve_start() as usize);
        if start < RESERVE_BYTES {
            // Only the latest block can be taken back, which is enough for temporary ones.
            let end = start + layout.size().next_multiple_of(RESERVE_ALIGNMENT);
            let _ = USED_BYTES.compare_exchange(end, start, AcqRel, Relaxed);
        } else {
            valgrind::note_free(block);
            // SAFETY: passed on to the caller.
            side_stack::leave(|| unsafe { System.dealloc(block, layout) });
        }
    }
}

/// Whether the tracer may keep more memory.
#[inline]
pub fn has_room() -> bool {
    !IS_SHORT.load(Relaxed) || side_stack::leave(has_recovered)
}

/// Leaves the hook while memory is short.
#[inline]
pub fn require_room() {
    if !has_room() {
        guard::bail_out();
    }
}

#[cold]
fn has_recovered() -> bool {
    let layout = Layout::new::<[u8; TRIAL_BYTES]>();
    // SAFETY: the layout is not empty, and the block is freed as it was allocated.
    let block = unsafe { std::hint::black_box(System.alloc(layout)) };
    if !block.is_null() {
        // SAFETY: see above.
        unsafe { System.dealloc(block, layout) };
    }
    let has_recovered = !block.is_null() && USED_BYTES.load(Relaxed) < RESERVE_BYTES / 2;
    IS_SHORT.store(!has_recovered, Relaxed);
    has_recovered
}
