//! The machine code that is copied into the program, and the data that it works on.
//!
//! `start_thread` runs on one of the program's threads. It starts a new thread, and then puts back
//! every register, `errno` and the signal mask, and goes on where the thread was. It needs no help
//! from cltop for any of that, so cltop may be killed at any instruction. It works on a stack of its
//! own, since the thread's may be a coroutine's. `load` runs on the new thread, which holds no lock
//! and so may call `dlopen`.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

/// Below the stack pointer, a function may keep this much without moving it.
pub const RED_ZONE: u64 = 128;
/// x87, SSE, AVX and AVX-512. The C library leaves all later state alone.
const SAVED_STATE: u32 = 0xff;
/// All that `start_thread` takes of the thread's stack: twelve registers and a return address.
pub const BORROWED_STACK_BYTES: u64 = RED_ZONE + size_of::<StubRequest>() as u64 + 13 * 8;
/// Of its own stack. A sanitizer's `pthread_create` takes far more than the C library's.
const STACK_BYTES: usize = 256 << 10;
/// The new thread has this on top of the default, which may be tiny, or taken up by thread-locals.
const EXTRA_STACK_BYTES: usize = 1 << 20;
pub const PATH_BYTES: usize = 96;

/// Lies at the top of the stub's own stack.
#[repr(C, align(64))]
struct StubFrame {
    saved_state: [u8; 4096],
    attributes: libc::pthread_attr_t,
    default_stack_bytes: u64,
    new_thread: u64,
}

/// Lies on the stack, just below the red zone.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct StubRequest {
    pub resume_at: u64,
    pub blocked_signals: u64,
    pub own_signal_mask: u64,
    pub errno_location: u64,
    pub pthread_attr_init: u64,
    pub pthread_attr_getstacksize: u64,
    pub pthread_attr_setstacksize: u64,
    pub pthread_create: u64,
    /// The new thread's function and its argument.
    pub function: u64,
    pub argument: u64,
    /// If not 0, this much is mapped for a [`Payload`], which becomes the argument.
    pub payload_bytes: u64,
    /// 0, or an error number of either sign.
    pub error: u64,
}

/// Comes before the tracer's image, in memory that `load` frees.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Payload {
    /// Written last. While it is 0, cltop may have been killed in mid-write.
    pub bytes: u64,
    pub image_bytes: u64,
    pub pthread_detach: u64,
    pub dlopen: u64,
    pub dlerror: u64,
    /// The offset of the tracer's entry point, and its argument.
    pub entry: u64,
    pub token: u64,
    /// `memfd_create` or `open`, which is given `name` and these flags.
    pub create_call: u64,
    pub create_flags: u64,
    /// A negated error number, or the address of `dlerror`'s text.
    pub error: u64,
    /// A `timespec`: how long an error stays for cltop to read.
    pub error_stays: [u64; 2],
    pub name: [u8; PATH_BYTES],
    /// Leads to a memory file once its descriptor has been written over the last slashes.
    pub descriptor_path: [u8; PATH_BYTES],
}

// SAFETY: both are integers without padding.
unsafe impl Zeroable for StubRequest {}
// SAFETY: see above.
unsafe impl Pod for StubRequest {}
// SAFETY: see above.
unsafe impl Zeroable for Payload {}
// SAFETY: see above.
unsafe impl Pod for Payload {}

std::arch::global_asm!(
    include_str!("stub.s"),
    blocked_signals = const offset_of!(StubRequest, blocked_signals),
    own_signal_mask = const offset_of!(StubRequest, own_signal_mask),
    errno_location = const offset_of!(StubRequest, errno_location),
    pthread_attr_init = const offset_of!(StubRequest, pthread_attr_init),
    pthread_attr_getstacksize = const offset_of!(StubRequest, pthread_attr_getstacksize),
    pthread_attr_setstacksize = const offset_of!(StubRequest, pthread_attr_setstacksize),
    pthread_create = const offset_of!(StubRequest, pthread_create),
    function = const offset_of!(StubRequest, function),
    argument = const offset_of!(StubRequest, argument),
    payload_bytes = const offset_of!(StubRequest, payload_bytes),
    request_error = const offset_of!(StubRequest, error),
    above_return_address = const size_of::<StubRequest>() as u64 - 8 + RED_ZONE,
    saved_state = const SAVED_STATE,
    stack_bytes = const STACK_BYTES,
    extra_stack_bytes = const EXTRA_STACK_BYTES,
    frame_bytes = const size_of::<StubFrame>(),
    attributes = const offset_of!(StubFrame, attributes),
    default_stack_bytes = const offset_of!(StubFrame, default_stack_bytes),
    new_thread = const offset_of!(StubFrame, new_thread),
    image = const size_of::<Payload>(),
    image_bytes = const offset_of!(Payload, image_bytes),
    pthread_detach = const offset_of!(Payload, pthread_detach),
    dlopen = const offset_of!(Payload, dlopen),
    dlerror = const offset_of!(Payload, dlerror),
    entry = const offset_of!(Payload, entry),
    token = const offset_of!(Payload, token),
    create_call = const offset_of!(Payload, create_call),
    create_flags = const offset_of!(Payload, create_flags),
    payload_error = const offset_of!(Payload, error),
    error_stays = const offset_of!(Payload, error_stays),
    name = const offset_of!(Payload, name),
    descriptor_path = const offset_of!(Payload, descriptor_path),
    last_digit = const offset_of!(Payload, descriptor_path) + PATH_BYTES - 2,
    SYS_rt_sigprocmask = const libc::SYS_rt_sigprocmask,
    SYS_mmap = const libc::SYS_mmap,
    SYS_munmap = const libc::SYS_munmap,
    SYS_open = const libc::SYS_open,
    SYS_write = const libc::SYS_write,
    SYS_close = const libc::SYS_close,
    SYS_unlink = const libc::SYS_unlink,
    SYS_clock_nanosleep = const libc::SYS_clock_nanosleep,
    SIG_SETMASK = const libc::SIG_SETMASK,
    read_write = const libc::PROT_READ | libc::PROT_WRITE,
    private_anonymous = const libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    RTLD_NOW = const libc::RTLD_NOW,
    ENOSPC = const libc::ENOSPC,
);

/// Offsets in the code. Those after a system call are where ptrace finds a thread that makes it.
#[repr(C)]
pub struct Layout {
    pub after_mapping: u64,
    pub after_unblocking: u64,
    pub load: u64,
    bytes: u64,
}

unsafe extern "C" {
    #[link_name = "cltop_stub_layout"]
    pub safe static LAYOUT: Layout;
    static cltop_stub: u64;
}

/// It begins with `start_thread`, and runs at any address.
pub fn code() -> &'static [u64] {
    // SAFETY: the assembler has aligned and measured it.
    unsafe { std::slice::from_raw_parts(&raw const cltop_stub, LAYOUT.bytes as usize / 8) }
}
