//! Hides the tracer's own memory accesses from ThreadSanitizer, in a program that is built with it.
//!
//! It sees the tracer's calls to `malloc` and `memcpy` but not its atomics, and would report races.
//! Telling it of the locks instead would order the program's threads and hide their real races.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use crate::system;

type Annotation = extern "C" fn(file: *const c_char, line: c_int);

/// The functions that end and begin ignoring. In ThreadSanitizer they cover writes too.
static ANNOTATIONS: OnceLock<[Annotation; 2]> = OnceLock::new();

thread_local! {
    static IS_IGNORED: Cell<bool> = const { Cell::new(false) };
}

pub fn detect() {
    let [tsan, end, begin] =
        [c"__tsan_init", c"AnnotateIgnoreReadsEnd", c"AnnotateIgnoreReadsBegin"]
            .map(system::global_symbol);
    if let (Some(_), Some(end), Some(begin)) = (tsan, end, begin) {
        // SAFETY: that is these functions' signature.
        let as_function = |address| unsafe { std::mem::transmute::<usize, Annotation>(address) };
        let _ = ANNOTATIONS.set([end, begin].map(as_function));
    }
}

/// Runs the tracer's own code.
#[inline(always)]
pub fn unobserved<R>(body: impl FnOnce() -> R) -> R {
    while_ignored(true, body)
}

/// Runs the driver, and with it the program's callbacks.
#[inline(always)]
pub fn observed<R>(body: impl FnOnce() -> R) -> R {
    while_ignored(false, body)
}

/// Nothing is restored on unwinding, which starts in observed code and ends in the program.
#[inline(always)]
fn while_ignored<R>(is_ignored: bool, body: impl FnOnce() -> R) -> R {
    let before = ANNOTATIONS.get().map(|annotations| set_ignored(annotations, is_ignored));
    let result = body();
    if let Some((before, annotations)) = before.zip(ANNOTATIONS.get()) {
        set_ignored(annotations, before);
    }
    result
}

#[cold]
#[inline(never)]
fn set_ignored(annotations: &[Annotation; 2], is_ignored: bool) -> bool {
    let before = IS_IGNORED.replace(is_ignored);
    if before != is_ignored {
        annotations[usize::from(is_ignored)](c"".as_ptr(), 0);
    }
    before
}
