//! Decides whether a stopped thread can call `pthread_create`.
//!
//! That takes the locks of the allocator, the dynamic linker and the C library. So the thread must
//! be in none of them, at any depth, except to wait for something outside them.

use libc::*;

use super::modules::Module;
use super::ptrace::{self, Registers};
use super::target::Target;
use super::{stub, unwind};
use crate::procfs::Mapping;

/// Calls that lose nothing by being interrupted. A write or a receive might return short.
#[rustfmt::skip]
const WAITS: [c_long; 19] = [
    SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_poll, SYS_ppoll,
    SYS_select, SYS_pselect6, SYS_pause, SYS_rt_sigsuspend, SYS_wait4, SYS_waitid, SYS_read,
    SYS_accept, SYS_accept4, SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait,
];

/// The threads that are worth stopping, the best first. An idle one delays nobody. One in a call
/// that the kernel does not resume is a last resort: its timeout would start again, and it would
/// fail if cltop were killed just then.
pub fn candidates(target: &Target, is_last_resort: bool) -> std::io::Result<Vec<u32>> {
    let rank = |thread: u32| {
        let text = target.proc.thread(thread).text("syscall");
        let mut fields = text.split_whitespace();
        let Some(call @ 0..) = fields.next().and_then(|call| call.parse().ok()) else {
            return Some((1, thread));
        };
        let mut arguments =
            fields.filter_map(|field| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok());
        let (second, third) = (arguments.nth(1)?, arguments.next()?);
        let rank = if ptrace::fails_when_stopped(call) { 2 } else { 0 };
        (is_wait(call, second, third) && (rank == 0 || is_last_resort)).then_some((rank, thread))
    };
    let mut ranked: Vec<_> = target.proc.thread_ids()?.into_iter().filter_map(rank).collect();
    ranked.sort_by_key(|&(rank, thread)| (rank, thread == target.pid));
    Ok(ranked.into_iter().map(|(_, thread)| thread).collect())
}

fn is_wait(call: c_long, second: u64, third: u64) -> bool {
    match (call, second as c_int & FUTEX_CMD_MASK) {
        // glibc's locks hold 2 while they are contended.
        (libc::SYS_futex, FUTEX_WAIT) => third as u32 != 2,
        (libc::SYS_futex, operation) => operation == FUTEX_WAIT_BITSET,
        _ => WAITS.contains(&call),
    }
}

pub struct SafePoints<'a> {
    target: &'a Target,
    mappings: &'a [Mapping],
    modules: &'a [Module],
    /// The libraries that stand in for `malloc`.
    pub allocators: Vec<&'a Module>,
}

pub fn is_c_library(module: &Module) -> bool {
    ["libc.so", "libc-2.", "libpthread", "libdl.so", "libdl-2."]
        .iter()
        .any(|name| module.name.starts_with(name))
}

pub fn is_dynamic_linker(module: &Module) -> bool {
    ["ld-linux", "ld-2."].iter().any(|name| module.name.starts_with(name))
}

impl<'a> SafePoints<'a> {
    pub fn new(target: &'a Target, mappings: &'a [Mapping], modules: &'a [Module]) -> Self {
        let is_allocator = |module: &&Module| {
            !is_c_library(module)
                && !is_dynamic_linker(module)
                && module.function(target, "malloc").is_some()
        };
        Self {
            target,
            mappings,
            modules,
            allocators: modules.iter().filter(is_allocator).collect(),
        }
    }

    pub fn includes(&self, registers: &Registers) -> bool {
        let is_waiting = ptrace::is_interrupted(registers)
            && is_wait(registers.orig_rax as c_long, registers.rsi, registers.rdx);
        let is_in_call = registers.orig_rax as c_long >= 0;
        (is_waiting || !is_in_call)
            && self.has_stack_room(registers)
            && unwind::walk(self.target, self.modules, registers)
                .is_some_and(|frames| self.holds_no_lock(&frames, is_waiting))
    }

    /// A guard page is a mapping of its own.
    fn has_stack_room(&self, registers: &Registers) -> bool {
        self.mappings.iter().any(|Mapping { range, .. }| {
            range.contains(&registers.rsp)
                && registers.rsp - range.start >= stub::BORROWED_STACK_BYTES
        })
    }

    fn holds_no_lock(&self, frames: &[&Module], is_waiting: bool) -> bool {
        let is_allocator =
            |module: &Module| self.allocators.iter().any(|allocator| allocator.code == module.code);
        if frames.iter().any(|module| is_dynamic_linker(module) || is_allocator(module)) {
            return false;
        }
        // Beyond the outermost frame, the C library may start the thread and make its wait. Elsewhere
        // it has called back, perhaps under a lock or on the way to `exit` or `fork`.
        let in_library: Vec<_> = frames.iter().map(|module| is_c_library(module)).collect();
        let mut rest = in_library.split_last().map_or(&[][..], |(_, rest)| rest);
        let mut starters = 0;
        while let [inner @ .., true] = rest {
            (rest, starters) = (inner, starters + 1);
        }
        while is_waiting && let [true, outer @ ..] = rest {
            rest = outer;
        }
        starters <= 2 && !rest.is_empty() && !rest.contains(&true)
    }
}
