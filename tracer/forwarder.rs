//! The way in through a loader that has no layers: the tracer stands in for `libOpenCL.so.1`, and
//! passes each call to the loader that the program would have had.

use std::ffi::CString;
use std::sync::OnceLock;

use crate::driver::{Driver, with_arguments};
use crate::invocation::Invocation;
use crate::wire::Call;
use crate::wire::call::{CORE_SLOTS, with_calls};
use crate::{dispatch, loader, system};

const LOADER: Driver = Driver(0);
const PLATFORM_NOT_FOUND: i32 = -1001;

/// False where the layer sees the loader's calls, so that each counts once.
static TRACES: OnceLock<bool> = OnceLock::new();

fn open_loader() -> bool {
    if let Some(library) = loader::open() {
        for &call in Call::ALL.iter().filter(|&&call| (call as usize) < CORE_SLOTS) {
            let name = CString::new(call.name()).unwrap_or_default();
            // SAFETY: the library is open, and stays so.
            LOADER.set(call as usize, unsafe { system::dlsym(library, name.as_ptr()) } as usize);
        }
    } else {
        LOADER.set(Call::clGetPlatformIDs as usize, no_platforms as *const () as usize);
    }
    !dispatch::passes_the_layer(LOADER)
}

/// What a loader without drivers says, for a machine without a loader.
extern "C" fn no_platforms(_room: u32, _platforms: usize, count: Option<&mut u32>) -> i32 {
    if let Some(count) = count {
        *count = 0;
    }
    PLATFORM_NOT_FOUND
}

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(never)]
unsafe fn pass_on(call: Call, arguments: &[usize]) -> usize {
    let traces = match TRACES.get() {
        Some(&traces) => traces,
        // Loaders and drivers call these symbols themselves while they start.
        None => !dispatch::is_probing() && *TRACES.get_or_init(open_loader),
    };
    // SAFETY: the table holds the loader's function of the same name.
    unsafe {
        if traces {
            dispatch::core(LOADER.0, call, arguments)
        } else {
            Invocation::new(call, LOADER, LOADER.function(call), arguments).result()
        }
    }
}

macro_rules! export {
    ($name:ident [$($argument:ident)*]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> usize {
            // SAFETY: the arguments are the program's own for this call.
            unsafe { pass_on(Call::$name, &[$($argument),*]) }
        }
    };
}

macro_rules! exports {
    (core { $($_slot:literal $name:ident $arity:tt $_convention:ident,)* } extensions $_rest:tt) => {
        $(with_arguments!($arity export $name);)*
    };
}
with_calls!(exports);
