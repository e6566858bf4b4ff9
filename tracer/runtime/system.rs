//! What the tracer asks of the system.
//!
//! A program may confine itself with seccomp, and be killed for a call that it never makes. So the
//! tracer keeps to calls that every driver needs: those for memory, `futex` and `rt_sigprocmask`,
//! and, seldom after the first OpenCL call, those that read a file. The standard library's sleeps,
//! file metadata and randomly keyed maps make others.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_long, c_uint, c_void};
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

pub const RTLD_LAZY: c_int = 1;
pub const PROT_READ: c_int = 1;
pub const PROT_READ_WRITE: c_int = 1 | 2;
pub const MAP_PRIVATE_ANONYMOUS_NORESERVE: c_int = 0x02 | 0x20 | 0x4000;
const RTLD_NOLOAD: c_int = 4;
const RTLD_NODELETE: c_int = 0x1000;
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const RLIMIT_FSIZE: c_int = 1;
const CLOCK_MONOTONIC: c_int = 1;
const AT_RANDOM: usize = 25;
pub const SYS_FUTEX: usize = if cfg!(target_arch = "aarch64") { 98 } else { 202 };
const SYS_RT_SIGPROCMASK: usize = if cfg!(target_arch = "aarch64") { 135 } else { 14 };
const FUTEX_WAIT_PRIVATE: usize = 128;
const SIG_BLOCK: usize = 0;
const SIG_SETMASK: usize = 2;
/// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. A blocked one would skip its handler.
const FAULTS: [u32; 7] = [4, 5, 6, 7, 8, 11, 31];
/// The C library's own, for cancellation and for `setuid`, which waits for every thread.
const LIBRARY_SIGNALS: [u32; 2] = [32, 33];
const EINTR: isize = 4;
const EAGAIN: isize = 11;
const ETIMEDOUT: isize = 110;
/// The smallest page of any system. A larger one is a whole number of these.
pub const PAGE_BYTES: usize = 4096;

pub static IS_INJECTED: AtomicBool = AtomicBool::new(false);
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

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
    pub fn mprotect(start: usize, bytes: usize, access: c_int) -> c_int;
    pub fn munmap(start: usize, bytes: usize) -> c_int;
    fn fstat(file: c_int, out: *mut [u64; 18]) -> c_int;
    pub safe fn getauxval(kind: usize) -> usize;
    pub safe fn getpagesize() -> c_int;
    pub safe fn __errno_location() -> *mut c_int;
    safe fn pthread_self() -> usize;
    fn pthread_getcpuclockid(thread: usize, out: *mut c_int) -> c_int;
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

/// Whether this copy of the tracer was injected into a running program.
#[inline]
pub fn is_injected() -> bool {
    IS_INJECTED.load(Relaxed)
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

/// Asks for a cache line that is soon to be written. It reads nothing, so any address will do.
#[inline(always)]
pub fn prefetch_for_writing(address: usize) {
    // SAFETY: a prefetch changes nothing that a program can see, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
    }
}

/// The kernel's id of the calling thread. The id of its CPU clock holds it, and takes no system call.
pub fn gettid() -> c_int {
    let mut clock = 0;
    // SAFETY: the thread is alive, and the pointer is to a local.
    unsafe { pthread_getcpuclockid(pthread_self(), &mut clock) };
    !(clock >> 3)
}

/// For a process's first OpenCL call, so that [`is_main_thread`] need not ask later.
pub fn note_process_id() {
    PROCESS_ID.store(std::process::id(), Relaxed);
}

pub fn is_main_thread() -> bool {
    gettid() as u32 == PROCESS_ID.load(Relaxed)
}

/// An address above every frame of the calling thread, in the same mapping. The kernel puts random
/// bytes at the top of the first stack, and glibc puts a thread's descriptor at the top of the others.
pub fn stack_top() -> usize {
    if is_main_thread() { getauxval(AT_RANDOM) } else { pthread_self() }
}

/// It takes no stack, and leaves `errno` alone.
///
/// # Safety
/// The arguments are right for that call.
#[inline(always)]
unsafe fn system_call(number: usize, [first, second, third, fourth]: [usize; 4]) -> isize {
    let result;
    // SAFETY: passed on to the caller.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "syscall", inout("rax") number => result, in("rdi") first, in("rsi") second,
            in("rdx") third, in("r10") fourth, out("rcx") _, out("r11") _, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "svc 0", in("x8") number, inout("x0") first => result, in("x1") second,
            in("x2") third, in("x3") fourth, options(nostack),
        );
    }
    result
}

/// Waits for up to `timeout` if the word at `address` is `expected`.
fn futex_wait(address: usize, expected: u32, timeout: Duration) -> isize {
    let timeout = [timeout.as_secs(), timeout.subsec_nanos().into()];
    let arguments = [address, FUTEX_WAIT_PRIVATE, expected as usize, &raw const timeout as usize];
    // SAFETY: the kernel checks the address, and writes nothing.
    unsafe { system_call(SYS_FUTEX, arguments) }
}

/// Whether the page that holds `address` can be read. `futex` reads a word in order to compare it.
pub fn is_readable(address: usize) -> bool {
    // No lock has this value, so the call never takes a wake-up that is meant for the program.
    let unlikely = u32::from_le_bytes(*b"cl\xfft");
    matches!(-futex_wait(address & !3, unlikely, Duration::ZERO), 0 | EINTR | EAGAIN | ETIMEDOUT)
}

/// It is no cancellation point. A signal may cut it short.
pub fn sleep(duration: Duration) {
    let word = 0u32;
    futex_wait(&raw const word as usize, word, duration);
}

pub fn read_file(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    // Without `take`, it would ask for the file's size with `statx`.
    without_cancellation(|| File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

/// The program's arguments, each followed by a NUL. Very long ones are cut short.
pub fn command_line() -> Vec<u8> {
    let mut command = read_file("/proc/self/cmdline".as_ref()).unwrap_or_default();
    command.truncate(32 << 10);
    command
}

/// A file's inode and size.
pub fn inode_and_size(file: &File) -> Option<(u64, u64)> {
    let mut status = [0; 18];
    // SAFETY: there is room for a `stat`, in which these fields have the same place on each processor.
    (unsafe { fstat(file.as_raw_fd(), &mut status) } == 0).then(|| (status[1], status[6]))
}

/// Holds back the calling thread's cancellation and its signals, other than faults, until it is dropped.
pub struct Shield {
    /// The kernel knows 64 signals.
    mask: u64,
    cancel_state: c_int,
}

impl Shield {
    pub fn raise() -> Self {
        let held = FAULTS
            .iter()
            .chain(&LIBRARY_SIGNALS)
            .fold(u64::MAX, |set, signal| set & !(1 << (signal - 1)));
        Self::swap(SIG_BLOCK, held, PTHREAD_CANCEL_DISABLE)
    }

    pub fn lowered(&self, body: impl FnOnce()) {
        let _raised_again = Self::swap(SIG_SETMASK, self.mask, self.cancel_state);
        body();
    }

    /// Gives what the thread had before.
    fn swap(how: usize, mask: u64, mut cancel_state: c_int) -> Self {
        let mut old = 0u64;
        let arguments = [how, &raw const mask as usize, &raw mut old as usize, size_of_val(&mask)];
        // SAFETY: the pointers are to locals, and the state is one that exists.
        unsafe {
            system_call(SYS_RT_SIGPROCMASK, arguments);
            pthread_setcancelstate(cancel_state, &mut cancel_state);
        }
        Self { mask: old, cancel_state }
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        std::mem::forget(Self::swap(SIG_SETMASK, self.mask, self.cancel_state));
    }
}

/// Nanoseconds on the monotonic clock.
#[inline(always)]
pub fn now() -> u64 {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { clock_gettime(CLOCK_MONOTONIC, &mut time) };
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// For code that uses files. The standard library cannot be unwound by `pthread_cancel`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_avoids_a_system_call_gives_the_same_answer() {
        // SAFETY: it takes no argument.
        assert_eq!(gettid(), unsafe { libc::gettid() });
        let file = File::open("/proc/self/exe").unwrap();
        let metadata = file.metadata().unwrap();
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        assert_eq!(inode_and_size(&file), Some((inode, metadata.len())));
        let start = now();
        sleep(Duration::from_millis(2));
        assert!(now() - start >= 2_000_000);
    }
}
