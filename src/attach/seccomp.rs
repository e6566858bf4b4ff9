//! Finds out, before any is made, whether a thread's seccomp filters allow the tracer's calls.

use libc::*;

use super::Refusal;
use super::ptrace::Tracee;
use super::target::Target;
use crate::procfs::{ProcDir, Status};

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
const THREAD_FLAGS: u64 = 0x003d_0f00;
const CODE: u64 = (PROT_READ | PROT_EXEC) as u64;
const DATA: u64 = (PROT_READ | PROT_WRITE) as u64;

/// What the stub, the C library and the tracer call, with the arguments that filters look at.
#[rustfmt::skip]
const NEEDED: [(&str, c_long, [u64; 3]); 28] = [
    ("clone", SYS_clone, [THREAD_FLAGS, 0, 0]), ("mmap", SYS_mmap, [0, 0, DATA]),
    ("mmap of code", SYS_mmap, [0, 0, CODE]), ("mprotect", SYS_mprotect, [0, 0, DATA]),
    ("munmap", SYS_munmap, [0; 3]), ("madvise", SYS_madvise, [0, 0, MADV_DONTNEED as u64]),
    ("rt_sigprocmask", SYS_rt_sigprocmask, [0; 3]), ("futex", SYS_futex, [0; 3]),
    ("memfd_create", SYS_memfd_create, [0, MFD_CLOEXEC as u64, 0]),
    ("openat", SYS_openat, [0, 0, O_CLOEXEC as u64]), ("read", SYS_read, [3, 0, 0]),
    ("write", SYS_write, [3, 0, 0]), ("close", SYS_close, [3, 0, 0]), ("fstat", SYS_fstat, [0; 3]),
    ("newfstatat", SYS_newfstatat, [0; 3]), ("lseek", SYS_lseek, [0; 3]),
    ("ftruncate", SYS_ftruncate, [0; 3]), ("fcntl", SYS_fcntl, [0, F_ADD_SEALS as u64, 0]),
    ("prlimit64", SYS_prlimit64, [0; 3]), ("gettid", SYS_gettid, [0; 3]),
    ("clock_nanosleep", SYS_clock_nanosleep, [0; 3]), ("getrandom", SYS_getrandom, [0; 3]),
    ("set_robust_list", SYS_set_robust_list, [0; 3]), ("exit", SYS_exit, [0; 3]),
    ("restart_syscall", SYS_restart_syscall, [0; 3]), ("getpid", SYS_getpid, [0; 3]),
    ("mremap", SYS_mremap, [0; 3]), ("madvise", SYS_madvise, [0, 0, MADV_NOHUGEPAGE as u64]),
];
/// Their callers cope with an error.
#[rustfmt::skip]
const TRIED: [(&str, c_long); 6] = [
    ("clone3", SYS_clone3), ("rseq", SYS_rseq), ("statx", SYS_statx), ("prctl", SYS_prctl),
    ("pread64", SYS_pread64), ("readlink", SYS_readlink),
];

/// `tracee` is `thread`, stopped. The tracer also runs in the others, whose filters cannot be read.
pub fn check(target: &Target, thread: u32, tracee: &Tracee) -> Result<(), Refusal> {
    let status = target.proc.thread(thread).status()?;
    let filters = |status: &Status| ["Seccomp", "Seccomp_filters"].map(|name| status.number(name));
    let mut threads = target.proc.threads().filter_map(|other| other.status().ok());
    if threads.any(|other| !other.has_ended() && filters(&other) != filters(&status)) {
        return Err(Refusal::SeccompDiffers);
    }
    match status.number("Seccomp") {
        None | Some(SECCOMP_MODE_DISABLED) => return Ok(()),
        Some(SECCOMP_MODE_STRICT) => return Err(Refusal::SeccompForbids("clone")),
        Some(_) => {}
    }
    match tracee.seccomp_filters() {
        Ok(filters) => {
            forbidden(&filters).map_or(Ok(()), |call| Err(Refusal::SeccompForbids(call)))
        }
        // With no more filters than cltop, it has their container's, under which cltop makes these calls too.
        Err(_) => {
            let own = ProcDir::of("self").status()?.number("Seccomp_filters");
            let is_shared = own.is_some() && own == status.number("Seccomp_filters");
            is_shared.then_some(()).ok_or(Refusal::SeccompUnreadable)
        }
    }
}

fn forbidden(filters: &[Vec<sock_filter>]) -> Option<&'static str> {
    let passes = |call, arguments, may_fail: bool| {
        filters.iter().all(|filter| {
            match run(filter, call, arguments).map(|action| action & SECCOMP_RET_ACTION_FULL) {
                Some(SECCOMP_RET_ALLOW | SECCOMP_RET_LOG) => true,
                Some(SECCOMP_RET_ERRNO) => may_fail,
                _ => false,
            }
        })
    };
    let needed = NEEDED.iter().find(|&&(_, call, arguments)| !passes(call, arguments, false));
    let tried = || TRIED.iter().find(|&&(_, call)| !passes(call, [0; 3], true));
    needed.map(|it| it.0).or_else(|| tried().map(|it| it.0))
}

/// Runs a classic BPF program. `None` for an instruction that seccomp's compilers do not emit.
fn run(filter: &[sock_filter], call: c_long, arguments: [u64; 3]) -> Option<u32> {
    // A `seccomp_data`.
    let mut data = [0u32; 16];
    data[..2].copy_from_slice(&[call as u32, AUDIT_ARCH_X86_64]);
    data[4..10].copy_from_slice(bytemuck::cast_slice(&arguments));
    let (mut at, mut value) = (0usize, 0u32);
    loop {
        let &sock_filter { code, jt, jf, k } = filter.get(at)?;
        let branch = |is_taken: bool| usize::from(if is_taken { jt } else { jf });
        at += 1;
        match (u32::from(code) & 0x07, u32::from(code) & !0x07) {
            (BPF_LD, BPF_ABS) => value = *data.get(k as usize / 4)?,
            (BPF_ALU, BPF_AND) => value &= k,
            (BPF_JMP, BPF_JA) => at += k as usize,
            (BPF_JMP, BPF_JEQ) => at += branch(value == k),
            (BPF_JMP, BPF_JGT) => at += branch(value > k),
            (BPF_JMP, BPF_JGE) => at += branch(value >= k),
            (BPF_JMP, BPF_JSET) => at += branch(value & k != 0),
            (BPF_RET, BPF_K) => return Some(k),
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instruction(code: u32, k: u32, jf: u8) -> sock_filter {
        sock_filter { code: code as u16, jt: 0, jf, k }
    }

    /// Answers `action` if the word at `offset` passes the test, and allows all else.
    fn filter(offset: u32, test: u32, value: u32, action: u32) -> Vec<sock_filter> {
        vec![
            instruction(BPF_LD | BPF_ABS, offset, 0),
            instruction(BPF_JMP | test, value, 1),
            instruction(BPF_RET, action, 0),
            instruction(BPF_RET, SECCOMP_RET_ALLOW, 0),
        ]
    }

    #[test]
    fn a_filter_is_judged_by_what_it_does_to_the_tracer_s_calls() {
        let on = |call: c_long, action| filter(0, BPF_JEQ, call as u32, action);
        let error = SECCOMP_RET_ERRNO | ENOSYS as u32;
        assert_eq!(
            forbidden(&[on(SYS_reboot, SECCOMP_RET_KILL_PROCESS), on(SYS_clone3, error)]),
            None
        );
        assert_eq!(forbidden(&[on(SYS_clone3, SECCOMP_RET_TRAP)]), Some("clone3"));
        assert_eq!(
            forbidden(&[on(SYS_reboot, error), on(SYS_memfd_create, error)]),
            Some("memfd_create")
        );
        assert_eq!(forbidden(&[filter(32, BPF_JEQ, CODE as u32, error)]), Some("mmap of code"));
    }

    #[test]
    fn any_program_ends_and_never_reads_out_of_bounds() {
        let mut random = fastrand::Rng::with_seed(12);
        let codes = [BPF_LD | BPF_ABS, BPF_JMP | BPF_JA, BPF_JMP | BPF_JGT, BPF_RET, 0xff];
        let mut any = |_| {
            instruction(
                random.choice(codes).unwrap(),
                random.u32(..) >> random.u32(..32),
                random.u8(..4),
            )
        };
        let verdicts =
            (0..2000).filter_map(|_| run(&Vec::from_iter((0..8).map(&mut any)), 0, [0; 3]));
        assert!((1..2000).contains(&verdicts.count()));
    }
}
