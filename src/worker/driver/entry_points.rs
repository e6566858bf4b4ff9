//! Calls to the loader's entry points, each announced under its own name.
//!
//! cl3 declares the entry points as safe functions, although they take raw pointers. That is why
//! these macros stay inside this module's parent, whose types keep the pointers valid.

use cl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::call;
use crate::opencl::error::Error;

/// Calls an entry point that returns a status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::worker::driver::entry_points::enter(stringify!($name), |loader| {
            Some(((), loader.$name($($argument),*)?))
        })
    };
}

/// Calls an entry point that returns an object, and whose last argument receives the status.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::worker::driver::entry_points::enter(stringify!($name), |loader| {
            let mut status = 0;
            let object = loader.$name($($argument,)* &mut status)?;
            Some((object, status))
        })
    };
}

/// A release fails once the device is lost, and then there is nothing left to do.
macro_rules! release {
    ($($call:tt)*) => {{
        let _ = call!($($call)*);
    }};
}

/// `call` gives a value and a status, or `None` if the loader lacks the entry point.
pub fn enter<T>(
    name: &'static str,
    call: impl FnOnce(&cl3::OpenClRuntime) -> Option<(T, i32)>,
) -> Result<T, Error> {
    call::checked(name, || match cl3::load_library().as_ref().ok().and_then(call) {
        Some((value, CL_SUCCESS)) => Ok(value),
        Some((_, status)) => Err(status),
        None => Err(DLOPEN_FUNCTION_NOT_AVAILABLE),
    })
}
