//! Calls to the loader's entry points, each announced to the supervisor under its own name.
//!
//! cl3 declares the entry points as safe functions, although they take raw pointers. That is why
//! these macros stay inside this module's parent, whose types keep the pointers valid.

use std::ffi::c_void;
use std::sync::OnceLock;

use bytemuck::Zeroable;
use cl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED};

use crate::opencl::error::Error;
use crate::protocol::CallPage;

/// Calls an entry point that returns a status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::worker::driver::call::enter(stringify!($name), |loader| {
            Some(((), loader.$name($($argument),*)?))
        })
    };
}

/// Calls an entry point that returns an object, and whose last argument receives the status.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::worker::driver::call::enter(stringify!($name), |loader| {
            let mut status = 0;
            let object = loader.$name($($argument,)* &mut status)?;
            Some((object, status))
        })
    };
}

/// Enqueues a command that waits for no event. Its own event goes to the pointer after `=>`, if any.
macro_rules! enqueue {
    ($name:ident($($argument:expr),*)) => {
        enqueue!($name($($argument),*) => std::ptr::null_mut())
    };
    ($name:ident($($argument:expr),*) => $event:expr) => {
        call!($name($($argument,)* 0, std::ptr::null(), $event))
    };
}

/// Asks a `clGet*Info` function for a value of this type.
macro_rules! get {
    ($type:ty, $name:ident($($argument:expr),*)) => {
        $crate::worker::driver::call::value::<$type>(|size, into| {
            call!($name($($argument,)* size, into, std::ptr::null_mut()))
        })
    };
}

/// A release fails once the device is lost, and then there is nothing left to do.
macro_rules! release {
    ($($call:tt)*) => {{
        let _ = call!($($call)*);
    }};
}

static PAGE: OnceLock<CallPage> = OnceLock::new();

/// Announces this process's driver calls on `page` from now on.
pub fn announce_on(page: CallPage) {
    PAGE.get_or_init(|| page);
}

/// Makes a driver call. The supervisor chooses its deadline by `name`.
pub fn announced<T>(name: &'static str, call: impl FnOnce() -> T) -> T {
    let Some(page) = PAGE.get() else { return call() };
    page.enter(name);
    let result = call();
    page.advance();
    result
}

/// `call` gives a value and a status, or `None` if the loader lacks the entry point.
pub(super) fn enter<T>(
    name: &'static str,
    call: impl FnOnce(&cl3::OpenClRuntime) -> Option<(T, i32)>,
) -> Result<T, Error> {
    let code = match announced(name, || cl3::load_library().as_ref().map(call)) {
        Ok(Some((value, CL_SUCCESS))) => return Ok(value),
        Ok(Some((_, status))) => status,
        Ok(None) => DLOPEN_FUNCTION_NOT_AVAILABLE,
        Err(_) => DLOPEN_RUNTIME_LOAD_FAILED,
    };
    Err(Error { call: name, code })
}

pub(super) fn value<T: Zeroable + Copy>(
    ask: impl FnOnce(usize, *mut c_void) -> Result<(), Error>,
) -> Result<T, Error> {
    // The second value is slack for a driver that writes more than it was asked for.
    let mut values = [T::zeroed(); 2];
    ask(size_of::<T>(), values.as_mut_ptr().cast())?;
    Ok(values[0])
}
