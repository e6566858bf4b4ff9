//! The way in through a loader that has no layers: the tracer stands in for `libOpenCL.so.1`, and
//! passes each call to the loader that the program would have had.

use std::cell::Cell;
use std::ffi::CString;
use std::sync::OnceLock;

use crate::dispatch::{self, Dispatch, with_arguments};
use crate::invocation::Invocation;
use crate::wire::Call;
use crate::wire::call::{CORE_SLOTS, with_calls};
use crate::{intercept, loader, system};

const LOADER: Dispatch = Dispatch(0);
const PLATFORM_NOT_FOUND: i32 = -1001;

/// False where the layer sees the loader's calls, so that each counts once.
static TRACES: OnceLock<bool> = OnceLock::new();

thread_local! {
    /// The call of OpenCL 2.0 or later that this thread is passing on.
    static NEWER_CALL: Cell<Option<Call>> = const { Cell::new(None) };
}

fn open_loader() -> bool {
    if let Some(library) = loader::open() {
        for &call in Call::ALL.iter().filter(|&&call| (call as usize) < CORE_SLOTS) {
            let name = c_name(call);
            // SAFETY: the library is open, and stays so.
            LOADER.set(call as usize, unsafe { system::dlsym(library, name.as_ptr()) } as usize);
        }
    } else {
        LOADER.set(Call::clGetPlatformIDs as usize, no_platforms as *const () as usize);
    }
    !intercept::passes_the_layer(LOADER)
}

/// What a loader without drivers says, for a machine without a loader.
extern "C" fn no_platforms(_room: u32, _platforms: usize, count: Option<&mut u32>) -> i32 {
    if let Some(count) = count {
        *count = 0;
    }
    PLATFORM_NOT_FOUND
}

/// Oclgrind fills its table's newer slots from global symbols, which the tracer now has. Such a
/// call comes back here, and would go round for ever.
///
/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(always)]
unsafe fn receive(call: Call, arguments: &[usize]) -> usize {
    // SAFETY: passed on to the caller. Each newer call's first argument is an OpenCL object.
    unsafe {
        if (call as usize) < Call::clCreateCommandQueueWithProperties as usize {
            return pass_on(call, arguments);
        }
        let outer_call = NEWER_CALL.replace(Some(call));
        let meant = (outer_call == Some(call)).then(|| displaced_function(call, arguments[0]));
        let result = match meant.flatten() {
            Some(function) => dispatch::invoke(function, arguments),
            None => pass_on(call, arguments),
        };
        NEWER_CALL.set(outer_call);
        result
    }
}

/// The driver's own function, if its table has the tracer's in that place.
///
/// # Safety
/// `object` is null or an OpenCL object, which begins with a pointer to its driver's table.
#[cold]
unsafe fn displaced_function(call: Call, object: usize) -> Option<usize> {
    let (tracer, name) = (system::library_at(receive as *const () as usize)?, c_name(call));
    // SAFETY: a loader reads the same slot.
    unsafe {
        let table = *(object as *const *const usize).as_ref()?;
        system::library_at(*table.add(call as usize)).filter(|owner| *owner == tracer)?;
        let driver = system::pin(&system::library_at(table as usize)?);
        let function = (!driver.is_null()).then(|| system::dlsym(driver, name.as_ptr()))?;
        (!function.is_null()).then_some(function as usize)
    }
}

fn c_name(call: Call) -> CString {
    CString::new(call.name()).unwrap_or_default()
}

/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(always)]
unsafe fn pass_on(call: Call, arguments: &[usize]) -> usize {
    let traces = match TRACES.get() {
        Some(&traces) => traces,
        // Loaders and drivers call these symbols themselves while they start.
        None => {
            !intercept::is_probing()
                && *TRACES.get_or_init(|| system::without_cancellation(open_loader))
        }
    };
    // SAFETY: the table holds the loader's function of the same name.
    unsafe {
        if traces {
            intercept::core(LOADER.0, call, arguments)
        } else {
            Invocation::new(call, LOADER, LOADER.function(call), arguments).result()
        }
    }
}

macro_rules! export {
    ($name:ident [$($argument:ident)*]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: usize),*) -> usize {
            // SAFETY: the arguments are the program's own for this call.
            unsafe { receive(Call::$name, &[$($argument),*]) }
        }
    };
}

macro_rules! exports {
    (core { $($_slot:literal $name:ident $arity:tt $_convention:ident,)* } extensions $_rest:tt) => {
        $(with_arguments!($arity export $name);)*
    };
}
with_calls!(exports);
