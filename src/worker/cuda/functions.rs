//! Declares the functions of a library that is opened at run time.

use std::ffi::c_void;

/// An opaque pointer of CUDA's.
pub type Handle = *mut c_void;

/// A call that returned a status other than 0.
#[derive(Debug, thiserror::Error)]
#[error("{call} failed with {name}")]
pub struct Failure {
    pub call: &'static str,
    pub status: u32,
    /// The library's own name for the status.
    pub name: String,
}

/// Makes a struct with a method for each function, which announces the call to the supervisor.
/// `names_from` is the function that gives a status its name.
macro_rules! functions {
    ($table:ident names_from $namer:ident { $($name:ident($($parameter:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            name_status: unsafe extern "C" fn(u32, *mut *const std::ffi::c_char) -> u32,
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_transmute_annotations)]
        impl $table {
            /// The error is the dynamic linker's reason, or names a function that is missing.
            fn load(file: &[u8]) -> Result<Self, String> {
                let library = $crate::worker::driver::library::open(file)?;
                let symbol = |name: &str| {
                    let c_name = format!("{name}\0");
                    // SAFETY: the library stays open, and the name is a C string.
                    let address = unsafe { libc::dlsym(library, c_name.as_ptr().cast()) };
                    (!address.is_null()).then_some(address).ok_or(format!("it lacks {name}"))
                };
                // SAFETY: the library's header gives the functions of these names these signatures.
                unsafe {
                    Ok(Self {
                        name_status: std::mem::transmute(symbol(stringify!($namer))?),
                        $($name: std::mem::transmute(symbol(stringify!($name))?),)*
                    })
                }
            }

            fn failure(&self, call: &'static str, status: u32) -> Failure {
                let mut text = std::ptr::null();
                // SAFETY: it writes one pointer, to a C string that lasts, if it knows the status.
                let name = unsafe {
                    let is_known = (self.name_status)(status, &raw mut text) == 0;
                    is_known.then(|| std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned())
                };
                Failure { call, status, name: name.unwrap_or_else(|| format!("status {status}")) }
            }

            $(pub(super) unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), Failure> {
                // SAFETY: the caller passes what the function's documentation asks for.
                let call = || unsafe { (self.$name)($($parameter),*) };
                match $crate::worker::driver::call::announced(stringify!($name), call) {
                    0 => Ok(()),
                    status => Err(self.failure(stringify!($name), status)),
                }
            })*
        }
    };
}
