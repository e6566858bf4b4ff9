//! Hides the tracer's own memory accesses from ThreadSanitizer and valgrind.
//!
//! ThreadSanitizer sees the tracer's calls to `malloc` and `memcpy` but not its atomics, and would
//! report races. Telling it of the locks instead would order the program's threads and hide their
//! real races. Valgrind would report the tracer for comparing a kernel's argument, padding and all,
//! with its earlier value, and for checking pages that hold nothing yet.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use super::{system, valgrind};

type Annotation = extern "C" fn(file: *const c_char, line: c_int);

enum Observer {
    /// With the functions that end and begin ignoring. They cover writes too.
    ThreadSanitizer([Annotation; 2]),
    Valgrind,
}

static OBSERVER: OnceLock<Observer> = OnceLock::new();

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
        let _ = OBSERVER.set(Observer::ThreadSanitizer([end, begin].map(as_function)));
    } else if valgrind::is_running() {
        let _ = OBSERVER.set(Observer::Valgrind);
    }
}

/// Whether all of the tracer's code must run [`unobserved`].
#[inline(always)]
pub fn is_present() -> bool {
    OBSERVER.get().is_some()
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
    let before = OBSERVER.get().map(|observer| set_ignored(observer, is_ignored));
    let result = body();
    if let Some((before, observer)) = before.zip(OBSERVER.get()) {
        set_ignored(observer, before);
    }
    result
}

#[cold]
#[inline(never)]
fn set_ignored(observer: &Observer, is_ignored: bool) -> bool {
    let before = IS_IGNORED.replace(is_ignored);
    if before != is_ignored {
        match observer {
            Observer::ThreadSanitizer(annotations) => {
                annotations[usize::from(is_ignored)](c"".as_ptr(), 0)
            }
            Observer::Valgrind => valgrind::mute(is_ignored),
        }
    }
    before
}
