//! Stops the tracer's own unwinding at its entry points, and lets the program's pass.
//!
//! A callback may throw through an OpenCL call, and a thread may be cancelled in one.
//! `catch_unwind` aborts on both. So hooks run in a frame with a personality routine of its own,
//! which handles only panics of the tracer's copy of the standard library.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const SEARCH_PHASE: c_int = 1;
const HANDLER_FRAME: c_int = 4;
const FORCED_UNWIND: c_int = 8;
const HANDLER_FOUND: c_int = 6;
const INSTALL_CONTEXT: c_int = 7;
const CONTINUE_UNWIND: c_int = 8;
/// The DWARF number of the register that holds a function's result, on x86-64 and on aarch64.
const RESULT_REGISTER: c_int = 0;

type Body = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

unsafe extern "C-unwind" {
    /// Returns what `body` returns, or the exception of a panic that left it.
    fn cltop_catch(data: *mut c_void, body: Body) -> *mut c_void;
    fn _Unwind_RaiseException(exception: *mut c_void) -> c_int;
}

unsafe extern "C" {
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
}

macro_rules! catching_frame {
    ($($instruction:literal,)*) => {
        std::arch::global_asm!(
            ".text",
            ".globl cltop_catch",
            ".hidden cltop_catch",
            ".type cltop_catch, %function",
            ".p2align 4",
            "cltop_catch:",
            ".cfi_startproc",
            // A signed 32-bit offset from here.
            ".cfi_personality 0x1b, {personality}",
            $($instruction,)*
            ".cfi_endproc",
            ".size cltop_catch, . - cltop_catch",
            personality = sym personality,
        );
    };
}

#[cfg(target_arch = "x86_64")]
catching_frame!(
    "push rax",
    ".cfi_def_cfa_offset 16",
    "call rsi",
    "pop rcx",
    ".cfi_def_cfa_offset 8",
    "ret",
);

#[cfg(target_arch = "aarch64")]
catching_frame!(
    "stp x29, x30, [sp, #-16]!",
    ".cfi_def_cfa_offset 16",
    ".cfi_offset x29, -16",
    ".cfi_offset x30, -8",
    "mov x29, sp",
    "blr x1",
    "ldp x29, x30, [sp], #16",
    ".cfi_def_cfa_offset 0",
    "ret",
);

/// Makes the call in `cltop_catch` return the exception, if that is the tracer's own.
unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    if actions & FORCED_UNWIND != 0 || !std::thread::panicking() {
        return CONTINUE_UNWIND;
    }
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the unwinder has given this context.
    unsafe {
        _Unwind_SetGR(context, RESULT_REGISTER, exception as usize);
        _Unwind_SetIP(context, _Unwind_GetIP(context));
    }
    INSTALL_CONTEXT
}

/// Runs `body`, and says whether it ran to its end.
#[inline]
pub fn completes<F: FnMut()>(mut body: F) -> bool {
    unsafe extern "C-unwind" fn call<F: FnMut()>(body: *mut c_void) -> *mut c_void {
        // SAFETY: it points to the closure below.
        unsafe { (*body.cast::<F>())() };
        std::ptr::null_mut()
    }
    // SAFETY: `call` gets the closure whose type it was made for.
    let exception = unsafe { cltop_catch((&raw mut body).cast(), call::<F>) };
    if !exception.is_null() {
        discard(exception);
    }
    exception.is_null()
}

/// Only the standard library can free the exception and end the panic, so it is raised again.
#[cold]
fn discard(exception: *mut c_void) {
    // SAFETY: the exception is this thread's panic, which nothing has handled.
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe { _Unwind_RaiseException(exception) }));
}

/// Leaves the hook. The program's call is still made, and a loss is counted.
#[cold]
pub fn bail_out() -> ! {
    resume_unwind(Box::new(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bailing_out_runs_destructors_and_ends_the_panic() {
        let value = std::rc::Rc::new(());
        for _ in 0..3 {
            let completed = completes(|| {
                let _copy = value.clone();
                assert!(completes(|| ()));
                bail_out()
            });
            assert!(!completed && !std::thread::panicking());
            assert_eq!(std::rc::Rc::strong_count(&value), 1);
        }
    }
}
