//! One thread under ptrace.
//!
//! The kernel lets go of it when the tracing thread ends, however that ends. Stops are only peeked
//! at, so that a signal which it had stopped for is then still delivered.

use std::io;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use libc::*;

pub type Registers = user_regs_struct;

/// The kernel's own results, which make it run a call again.
const ERESTARTSYS: i64 = -512;
const ERESTARTNOHAND: i64 = -514;
const ERESTART_RESTARTBLOCK: i64 = -516;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;
const PTRACE_SECCOMP_GET_FILTER: c_uint = 0x420c;
const POLL_INTERVAL: Duration = Duration::from_micros(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// At cltop's request.
    Interrupted,
    /// On entering or leaving a system call.
    SystemCall,
    /// It is about to take this signal.
    Signal(c_int),
    /// Its whole process is being stopped.
    Group,
}

/// Dropping it lets a stopped thread go.
pub struct Tracee {
    thread: pid_t,
    stop: Option<Stop>,
}

impl Tracee {
    pub fn seize(thread: u32) -> io::Result<Self> {
        let tracee = Self { thread: thread as pid_t, stop: None };
        tracee.request(PTRACE_SEIZE, 0, PTRACE_O_TRACESYSGOOD as usize).map(|_| tracee)
    }

    fn request(&self, request: c_uint, address: usize, data: usize) -> io::Result<c_long> {
        // SAFETY: callers pass a pointer only where the request takes one of that type.
        match unsafe { ptrace(request, self.thread, address, data) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }

    pub fn interrupt(&self) -> io::Result<()> {
        self.request(PTRACE_INTERRUPT, 0, 0).map(drop)
    }

    pub fn wait(&mut self, deadline: Instant) -> io::Result<Stop> {
        loop {
            let mut info = MaybeUninit::<siginfo_t>::zeroed();
            let options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
            // SAFETY: zeros are a valid `siginfo_t`, and `waitid` fills in these fields.
            let (result, code, status) = unsafe {
                let result = waitid(P_PID, self.thread as id_t, info.as_mut_ptr(), options);
                (result, info.assume_init_ref().si_code, info.assume_init_ref().si_status())
            };
            let stop = match (result, code, status >> 8, status & 0xff) {
                (0, 0, ..) if Instant::now() < deadline => {
                    std::thread::sleep(POLL_INTERVAL);
                    continue;
                }
                (0, 0, ..) => return Err(io::ErrorKind::TimedOut.into()),
                (0, CLD_TRAPPED, PTRACE_EVENT_STOP, SIGTRAP) => Stop::Interrupted,
                (0, CLD_TRAPPED, PTRACE_EVENT_STOP, _) => Stop::Group,
                (0, CLD_TRAPPED, _, signal) if signal == SIGTRAP | 0x80 => Stop::SystemCall,
                (0, CLD_TRAPPED, _, signal) => Stop::Signal(signal),
                _ => return Err(io::Error::from_raw_os_error(ESRCH)),
            };
            return Ok(*self.stop.insert(stop));
        }
    }

    /// Runs it to its next system call or other stop.
    pub fn resume(&mut self) -> io::Result<()> {
        self.leave_stop(PTRACE_SYSCALL)
    }

    fn leave_stop(&mut self, request: c_uint) -> io::Result<()> {
        let signal = if let Some(Stop::Signal(signal)) = self.stop.take() { signal } else { 0 };
        self.request(request, 0, signal as usize).map(drop)
    }

    pub fn registers(&self) -> io::Result<Registers> {
        let mut registers = MaybeUninit::<Registers>::uninit();
        self.request(PTRACE_GETREGS, 0, registers.as_mut_ptr() as usize)?;
        // SAFETY: the kernel has filled it.
        Ok(unsafe { registers.assume_init() })
    }

    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.request(PTRACE_SETREGS, 0, std::ptr::from_ref(registers) as usize).map(drop)
    }

    /// Writes to its process's code. A kernel may be set to refuse that through `/proc/PID/mem`.
    pub fn write_code(&self, address: u64, words: &[u64]) -> io::Result<()> {
        let addresses = (address as usize..).step_by(size_of::<u64>());
        addresses
            .zip(words)
            .try_for_each(|(at, &word)| self.request(PTRACE_POKETEXT, at, word as usize).map(drop))
    }

    /// Its registers, after undoing the failure of a call that only the stop has interrupted.
    pub fn registers_to_resume(&self) -> io::Result<Registers> {
        let mut registers = self.registers()?;
        if registers.rax as i64 == -i64::from(EINTR)
            && fails_when_stopped(registers.orig_rax as c_long)
        {
            registers.rax = ERESTARTNOHAND as u64;
            self.set_registers(&registers)?;
        }
        Ok(registers)
    }

    /// Its seccomp filters. Only root may read them.
    pub fn seccomp_filters(&self) -> io::Result<Vec<Vec<sock_filter>>> {
        let mut filters = Vec::new();
        loop {
            let mut filter =
                vec![sock_filter { code: 0, jt: 0, jf: 0, k: 0 }; BPF_MAXINSNS as usize];
            match self.request(
                PTRACE_SECCOMP_GET_FILTER,
                filters.len(),
                filter.as_mut_ptr() as usize,
            ) {
                Ok(length) => filter.truncate(length as usize),
                Err(error) if error.raw_os_error() == Some(ENOENT) => return Ok(filters),
                Err(error) => return Err(error),
            }
            filters.push(filter);
        }
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        if self.stop.is_some() {
            // It fails only if the thread has been killed.
            let _ = self.leave_stop(PTRACE_DETACH);
        }
    }
}

/// The calls that give `EINTR` after a mere stop, as signal(7) lists them. Those on sockets do so
/// only if they have a timeout.
#[rustfmt::skip]
pub fn fails_when_stopped(call: c_long) -> bool {
    [
        SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_accept, SYS_accept4, SYS_read, SYS_readv,
        SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg,
    ].contains(&call)
}

/// Whether it is in a system call that the kernel will run again.
pub fn is_interrupted(registers: &Registers) -> bool {
    let result = registers.rax as i64;
    registers.orig_rax as i64 >= 0
        && ((ERESTARTNOHAND..=ERESTARTSYS).contains(&result) || result == ERESTART_RESTARTBLOCK)
}

/// The registers with which the kernel would return to the program, if no signal came.
pub fn as_resumed(registers: &Registers) -> Registers {
    let mut resumed = Registers { orig_rax: u64::MAX, ..*registers };
    if is_interrupted(registers) {
        let goes_on = registers.rax as i64 == ERESTART_RESTARTBLOCK;
        resumed.rax = if goes_on { SYS_restart_syscall as u64 } else { registers.orig_rax };
        resumed.rip = registers.rip.wrapping_sub(SYSCALL_INSTRUCTION_BYTES);
    }
    resumed
}
