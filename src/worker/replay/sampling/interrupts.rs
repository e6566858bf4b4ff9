//! Interrupts whichever of the process's threads is using a CPU, and keeps its registers and the top
//! of its stack. A timer's signal needs no privilege, unlike `perf_event_open`.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Linux looks at the timer only at its own ticks, so this asks for every one of them.
const INTERVAL_MICROSECONDS: libc::suseconds_t = 1000;
const REGISTER_BYTES: usize = size_of::<[u64; 4]>();
const SLOT_BYTES: usize = 8 << 10;
const MAX_SLOTS: usize = 16 << 10;

/// The handler writes to a file, since a system call stops at the stack's end where a copy would fault.
static SLOTS: OnceLock<File> = OnceLock::new();
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// The return address, where a call puts that in a register.
    pub link: u64,
}

pub struct Interruption {
    pub registers: Registers,
    /// From `registers.stack` upwards.
    pub stack: Vec<u8>,
}

impl Interruption {
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.stack)?).ok()?;
        Some(u64::from_ne_bytes(*self.stack.get(offset..)?.first_chunk()?))
    }
}

pub fn during(work: impl FnOnce() -> Result<()>) -> Result<Vec<Interruption>> {
    let fresh = File::from(memfd_create("cltop-samples", MFdFlags::MFD_CLOEXEC)?);
    let slots = SLOTS.get_or_init(|| fresh);
    slots.set_len(0)?;
    slots.set_len((MAX_SLOTS * SLOT_BYTES) as u64)?;
    NEXT_SLOT.store(0, Ordering::Relaxed);
    let action =
        SigAction::new(SigHandler::SigAction(record), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler only makes system calls that are safe in one. It stays installed, since a
    // signal may come after the timer has stopped.
    unsafe { sigaction(Signal::SIGPROF, &action) }?;
    set_timer(INTERVAL_MICROSECONDS)?;
    let outcome = work();
    set_timer(0)?;
    outcome?;
    let read = |slot: usize| {
        let mut bytes = vec![0; SLOT_BYTES];
        slots.read_exact_at(&mut bytes, (slot * SLOT_BYTES) as u64)?;
        let stack = bytes.split_off(REGISTER_BYTES);
        let [instruction, pointer, frame, link] = bytemuck::pod_read_unaligned(&bytes);
        Ok(Interruption {
            registers: Registers { instruction, stack: pointer, frame, link },
            stack,
        })
    };
    (0..NEXT_SLOT.load(Ordering::Relaxed).min(MAX_SLOTS)).map(read).collect()
}

fn set_timer(microseconds: libc::suseconds_t) -> nix::Result<()> {
    let interval = libc::timeval { tv_sec: 0, tv_usec: microseconds };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: `timer` is valid, and the old value is not asked for.
    Errno::result(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) })
        .map(drop)
}

extern "C" fn record(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let slot = NEXT_SLOT.fetch_add(1, Ordering::Relaxed);
    let Some(slots) = SLOTS.get().filter(|_| slot < MAX_SLOTS) else { return };
    let (file, start, errno) = (slots.as_raw_fd(), slot * SLOT_BYTES, Errno::last_raw());
    // SAFETY: Linux passes the thread's context to a handler that was installed with `SA_SIGINFO`.
    let registers = registers(unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext });
    let (stack, after) = (registers[1] as *const c_void, start + REGISTER_BYTES);
    // SAFETY: Linux checks the addresses that it reads. The registers go last, so that a slot that
    // is still being written has no instruction address.
    unsafe {
        libc::pwrite(file, stack, SLOT_BYTES - REGISTER_BYTES, after as libc::off_t);
        libc::pwrite(file, registers.as_ptr().cast(), REGISTER_BYTES, start as libc::off_t);
    }
    Errno::set_raw(errno);
}

/// In the order of [`Registers`].
#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    let value = |register: c_int| context.gregs[register as usize] as u64;
    [value(libc::REG_RIP), value(libc::REG_RSP), value(libc::REG_RBP), 0]
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    [context.pc, context.sp, context.regs[29], context.regs[30]]
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn registers(_: &libc::mcontext_t) -> [u64; 4] {
    [0; 4]
}
