//! Why a process is not attached to. Each message names the cause, and then the fix.

use std::io;
use std::io::ErrorKind::{NotFound, UnexpectedEof, WriteZero};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such process. `cltop attach` lists those that use OpenCL")]
    NoProcess,
    #[error("it has ended")]
    Ended,
    #[error("it has just called exec. Try again once the new program uses OpenCL")]
    Replaced,
    #[error(
        "its main thread has ended, and with it cltop's view of its memory. Start it with `cltop run`"
    )]
    MainThreadEnded,
    #[error("that is a thread of process {0}. Attach to {0}")]
    Thread(u32),
    #[error("it belongs to another user ({0}). Run cltop as that user, or with sudo")]
    OtherUser(String),
    #[error(
        "kernel.yama.ptrace_scope is 1, so only its parent may trace it. Run cltop with sudo, or \
         run `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    ParentsOnly,
    #[error("kernel.yama.ptrace_scope is 2, so only root may trace it. Run cltop with sudo")]
    RootOnly,
    #[error(
        "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot. Start the program \
         with `cltop run`"
    )]
    PtraceDisabled,
    #[error("it is not dumpable, as after setuid or with file capabilities. Run cltop with sudo")]
    NotDumpable,
    #[error(
        "the system forbids ptrace: a container's seccomp profile, a missing capability or a \
         security module. Run cltop with sudo, or give its container --cap-add=SYS_PTRACE"
    )]
    PtraceForbidden,
    #[error("a debugger is already attached to it ({0}). Detach that first")]
    Debugger(String),
    #[error("it is stopped. Continue it with `kill -CONT {0}`")]
    Stopped(u32),
    #[error(
        "its seccomp filter forbids {0}, which the tracer needs. Allow that call, or start the \
         program without the filter"
    )]
    SeccompForbids(&'static str),
    #[error(
        "it has a seccomp filter, which might kill it for the tracer's system calls. Run cltop with \
         sudo and outside any container, so that it can check the filter"
    )]
    SeccompUnreadable,
    #[error(
        "its threads have different seccomp filters, and one might kill it for the tracer's system \
         calls. Start the program without the filters"
    )]
    SeccompDiffers,
    #[error("it has no OpenCL loaded. `cltop attach` lists the processes that do")]
    NoOpenCl,
    #[error(
        "it has an OpenCL loader, but has loaded no driver through it. Try again once it uses \
         OpenCL, or start it with `cltop run`"
    )]
    NoDriver,
    #[error(
        "cltop cannot intercept the calls of any of its drivers while it runs. Start it with `cltop run`"
    )]
    NoTable,
    #[error("`cltop run` already traces it. Plain `cltop`, as the same user, shows it")]
    TracedByRun,
    #[error("another cltop is attached to it. Detach that one first")]
    AlreadyAttached,
    #[error("it is not a 64-bit program that is linked with glibc, which the tracer needs")]
    NotGlibc,
    #[error("it runs with a shadow stack, which forbids injection. Start it with `cltop run`")]
    ShadowStack,
    #[error(
        "none of its threads came to a safe point in time, so it was left as it was. Try again, or \
         start it with `cltop run`"
    )]
    NoSafePoint,
    #[error("it could not load the tracer ({0}). Start it with `cltop run`")]
    CannotLoad(String),
    #[error("it could not {0}. Raise its limits with `prlimit`, or free some memory")]
    OutOfResources(String),
    #[error(
        "the tracer did not answer in time, and will stay idle. The program may be stopped, or busy \
         loading a library. Try again"
    )]
    NoAnswer,
    #[error(
        "the kernel did not let cltop look at it in time. It may be stuck in exec, or on a file \
         system that does not answer. Try again"
    )]
    Stuck,
    #[error("attaching works on x86-64 only. Start the program with `cltop run`")]
    Architecture,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let has_ended = error.raw_os_error() == Some(libc::ESRCH)
            || matches!(error.kind(), NotFound | UnexpectedEof | WriteZero);
        if has_ended { Self::Ended } else { Self::Io(error) }
    }
}
