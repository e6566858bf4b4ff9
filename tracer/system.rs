//! The parts of the C library that the standard library does not wrap.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_long, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr;

pub const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const RTLD_NODELETE: c_int = 0x1000;
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const RLIMIT_FSIZE: c_int = 1;
const CLOCK_MONOTONIC: c_int = 1;

#[repr(C)]
struct DlInfo {
    file: *const c_char,
    base: *const c_void,
    symbol: *const c_char,
    address: *const c_void,
}

unsafe extern "C" {
    pub fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn dlerror() -> *const c_char;
    fn dladdr(address: *const c_void, out: *mut DlInfo) -> c_int;
    fn clock_gettime(clock: c_int, out: *mut [c_long; 2]) -> c_int;
    pub fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    pub fn fcntl(file: c_int, command: c_int, ...) -> c_int;
    pub fn mmap(
        at: usize,
        size: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        from: c_long,
    ) -> isize;
    fn getrlimit(resource: c_int, out: *mut [u64; 2]) -> c_int;
    pub safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub fn connect(socket: c_int, address: *const c_void, size: c_uint) -> c_int;
    pub fn sendmsg(socket: c_int, message: *const c_void, flags: c_int) -> isize;
    pub safe fn gettid() -> c_int;
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
    fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
    pub safe fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
    pub safe fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
    pub safe fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
}

/// The thread pointer, which no other live thread has. `pthread_self` would cost a call.
#[inline(always)]
pub fn thread_id() -> usize {
    let pointer;
    // SAFETY: each ABI keeps it there.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack));
    }
    pointer
}

/// Nanoseconds on the monotonic clock.
#[inline(always)]
pub fn now() -> u64 {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { clock_gettime(CLOCK_MONOTONIC, &mut time) };
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// For code that sleeps or uses files. The standard library cannot be unwound by `pthread_cancel`.
pub fn without_cancellation<R>(body: impl FnOnce() -> R) -> R {
    struct Restore(c_int);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: it is the state that the call below gave.
            unsafe { pthread_setcancelstate(self.0, &mut 0) };
        }
    }
    let mut before = Restore(0);
    // SAFETY: the pointer is to a local.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before.0) };
    body()
}

pub fn create_thread_key(destructor: extern "C" fn(*mut c_void)) -> Option<c_uint> {
    let mut key = 0;
    // SAFETY: the pointer is to a local, and the tracer is never unloaded.
    (unsafe { pthread_key_create(&mut key, destructor) } == 0).then_some(key)
}

/// A symbol of the program, or of a library in its global scope.
pub fn global_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: a null handle is `RTLD_DEFAULT`. The error is cleared, lest the program read it.
    let address = unsafe { (dlsym(ptr::null_mut(), name.as_ptr()), dlerror()).0 };
    (!address.is_null()).then_some(address as usize)
}

/// The file of the library that holds `address`.
pub fn library_at(address: usize) -> Option<CString> {
    let mut info =
        DlInfo { file: ptr::null(), base: ptr::null(), symbol: ptr::null(), address: ptr::null() };
    // SAFETY: `dladdr` takes any address, and gives a C string that lives as long as the library.
    unsafe {
        let found = dladdr(address as *const c_void, &mut info) != 0 && !info.file.is_null();
        found.then(|| CStr::from_ptr(info.file).to_owned())
    }
}

/// Keeps a loaded library mapped whatever the program closes, and returns its handle.
pub fn pin(library: &CStr) -> *mut c_void {
    // SAFETY: with `RTLD_NOLOAD`, no code of the library runs.
    unsafe { dlopen(library.as_ptr(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) }
}

/// The file of the library that this code is in.
pub fn own_file() -> Option<PathBuf> {
    Some(OsString::from_vec(library_at(own_file as *const () as usize)?.into_bytes()).into())
}

/// Growing a file past this would kill the program.
pub fn file_size_limit() -> u64 {
    let mut limit = [0; 2];
    // SAFETY: `limit` has the layout of an `rlimit`.
    unsafe { getrlimit(RLIMIT_FSIZE, &mut limit) };
    limit[0]
}
