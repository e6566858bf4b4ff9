//! Opens the loader and the drivers behind it, to learn which file is at fault and why.

use std::ffi::{CStr, CString, c_char, c_void};
use std::{mem, ptr};

use cl3::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VERSION};
use cl3::types::cl_platform_id;

use super::{call, query};
use crate::model::text;
use crate::opencl::error::Error;
use crate::protocol::{Inspection, PlatformIdentity};

type GetPlatformIds = unsafe extern "C" fn(u32, *mut cl_platform_id, *mut u32) -> i32;
type GetPlatformInfo = unsafe extern "C" fn(cl_platform_id, u32, usize, *mut u8, *mut usize) -> i32;

/// Opens the ICD loader, or gives the dynamic linker's reason for failing to.
pub fn open_loader() -> Result<(), String> {
    let loader = call::announced("dlopen", cl3::load_library);
    loader.as_ref().map(drop).map_err(|error| text::line(&error.to_string()))
}

/// Opens a driver as a loader does. `listed` holds the platforms that the loader found.
pub fn inspect(library: &[u8], listed: &[cl_platform_id]) -> Inspection {
    let entry = match open(library).map(entry_point) {
        Err(reason) => return Inspection::Unloadable(reason),
        Ok(entry) if entry.is_null() => return Inspection::NotAnIcd,
        // SAFETY: cl_khr_icd gives the function of that name this signature.
        Ok(entry) => unsafe { mem::transmute::<*mut c_void, GetPlatformIds>(entry) },
    };
    let own = list_platforms("clIcdGetPlatformIDsKHR", entry);
    let numbered = (0..).zip(listed).filter(|(_, platform)| own.contains(platform));
    match numbered.map(|(number, _)| number).collect::<Vec<u32>>() {
        _ if own.is_empty() => Inspection::NoPlatform,
        numbers if numbers.is_empty() => Inspection::NotListed,
        numbers => Inspection::Listed(numbers),
    }
}

/// The platforms that the loader in this file finds, or why it cannot be opened.
pub fn platforms_of(loader: &[u8]) -> Result<Vec<PlatformIdentity>, String> {
    const TEXT_BYTES: usize = 4096;
    let library = open(loader)?;
    // SAFETY: `library` is open, and OpenCL gives the functions of these names these signatures.
    let functions = unsafe {
        let symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
        mem::transmute::<*mut c_void, Option<GetPlatformIds>>(symbol(c"clGetPlatformIDs")).zip(
            mem::transmute::<*mut c_void, Option<GetPlatformInfo>>(symbol(c"clGetPlatformInfo")),
        )
    };
    let (list, get_info) = functions.ok_or("it lacks OpenCL's functions")?;
    let ask = |platform, name| {
        let mut answer = [0; TEXT_BYTES];
        // SAFETY: the loader gave this platform, and `answer` has that many bytes.
        call::announced("clGetPlatformInfo", || unsafe {
            get_info(platform, name, TEXT_BYTES, answer.as_mut_ptr(), ptr::null_mut())
        });
        text::name(&answer)
    };
    let identify = |platform| PlatformIdentity {
        name: ask(platform, CL_PLATFORM_NAME),
        version: ask(platform, CL_PLATFORM_VERSION),
    };
    Ok(list_platforms("clGetPlatformIDs", list).into_iter().map(identify).collect())
}

fn list_platforms(name: &'static str, function: GetPlatformIds) -> Vec<cl_platform_id> {
    let listed = query::handles(name, |count, list, count_out| {
        // SAFETY: `list` has room for `count` handles, and either pointer may be null.
        match call::announced(name, || unsafe { function(count, list, count_out) }) {
            0 => Ok(()),
            code => Err(Error { call: name, code }),
        }
    });
    listed.unwrap_or_default().handles
}

/// The library stays open: drivers do not all survive being unloaded.
pub fn open(library: &[u8]) -> Result<*mut c_void, String> {
    let name = CString::new(library).map_err(|_| "its name holds a NUL".to_owned())?;
    // SAFETY: the name is a C string. Running a driver's initialisers is what a worker is for.
    let open = || unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
    let handle = call::announced("dlopen", open);
    if handle.is_null() {
        // SAFETY: after a failed dlopen, dlerror gives a C string that is this thread's own.
        return Err(text::line(&unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy()));
    }
    Ok(handle)
}

/// Drivers export the entry point, or hand it out by name.
fn entry_point(library: *mut c_void) -> *mut c_void {
    type GetAddress = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    const ENTRY: &CStr = c"clIcdGetPlatformIDsKHR";

    // SAFETY: `library` is open, and the name is a C string.
    let symbol = |name: &CStr| unsafe { libc::dlsym(library, name.as_ptr()) };
    let (exported, get_address) = (symbol(ENTRY), symbol(c"clGetExtensionFunctionAddress"));
    if !exported.is_null() || get_address.is_null() {
        return exported;
    }
    // SAFETY: OpenCL gives the function of that name this signature.
    call::announced("clGetExtensionFunctionAddress", || unsafe {
        mem::transmute::<*mut c_void, GetAddress>(get_address)(ENTRY.as_ptr())
    })
}
