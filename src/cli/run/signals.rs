//! Leaves the program's signals as they would be untraced. cltop itself survives them, to write
//! the report.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::{io, ptr, thread};

use nix::sys::prctl;
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigSet, killpg};
use nix::unistd::Pid;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::trace::Tracing;

const FORWARDED: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

const LAST_SIGNAL: c_int = 64;

struct Inherited {
    /// By signal number.
    is_ignored: [bool; LAST_SIGNAL as usize + 1],
    blocked: SigSet,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// Rust's runtime ignores SIGPIPE before `main`, so this must come earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn remember() {
        inherited();
    }
    remember
};

fn inherited() -> &'static Inherited {
    INHERITED.get_or_init(|| Inherited {
        is_ignored: std::array::from_fn(|signal| is_ignored(signal as c_int)),
        blocked: SigSet::thread_get_mask().unwrap_or(SigSet::empty()),
    })
}

/// Has the program start with the ignored and blocked signals that cltop started with.
pub fn pass_on_inherited(program: &mut Command) {
    let Inherited { is_ignored, blocked } = inherited();
    // SAFETY: these calls may be made between fork and exec, and install no handler.
    unsafe {
        // While SIGCHLD is ignored, a child's status is thrown away.
        if is_ignored[libc::SIGCHLD as usize] {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
        program.pre_exec(move || {
            for (signal, &is_ignored) in (0..).zip(is_ignored) {
                libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            Ok(blocked.thread_set_mask()?)
        });
    }
}

/// Ends cltop by the keyboard's signal that ended the program. A shell takes any exit status to
/// mean that the signal was handled, and goes on with its loop or script.
pub fn die_if_interrupted(program: ExitStatus) {
    let interrupts = [SIGINT, SIGQUIT].into_iter();
    for signal in interrupts.filter(|&signal| program.signal() == Some(signal as c_int)) {
        // cltop's core file would replace the program's.
        let _ = prctl::set_dumpable(false);
        let _ = SigSet::from(signal).thread_unblock();
        // SAFETY: this installs no handler. A container's first process survives, and exits.
        unsafe {
            libc::signal(signal as c_int, libc::SIG_DFL);
            libc::raise(signal as c_int);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignalTarget {
    /// The program shares cltop's process group, and with it the terminal's signals.
    Process,
    /// The program leads a session of its own.
    Group,
}

impl SignalTarget {
    pub fn signal(self, tracing: &Tracing, signal: Signal) {
        match self {
            Self::Process => tracing.signal(signal),
            Self::Group => {
                // The group may have emptied by now.
                let _ = killpg(Pid::from_raw(tracing.pid() as i32), signal);
                tracing.stop_waiting();
            }
        }
    }
}

pub struct SignalForwarder(SignalsInfo<WithRawSiginfo>);

impl SignalForwarder {
    /// Call it before the program starts. Ignored signals, as under `nohup`, stay ignored in both.
    pub fn listen() -> io::Result<Self> {
        let signals = FORWARDED.into_iter().filter(|&signal| !is_ignored(signal as c_int));
        SignalsInfo::new(signals.map(|signal| signal as i32)).map(Self)
    }

    pub fn forward_to(mut self, tracing: Tracing, signal_target: SignalTarget) {
        thread::spawn(move || {
            // A program that starts with a signal blocked may unblock it, or wait for it.
            let _ = SigSet::from_iter(FORWARDED).thread_unblock();
            for info in self.0.forever() {
                let Ok(signal) = Signal::try_from(info.si_signo) else { continue };
                // Keyboard signals, and those that the program sends to its own group, reach it
                // without forwarding. A hang-up may reach only cltop.
                let is_from_keyboard = info.si_code == libc::SI_KERNEL && signal != SIGHUP;
                // SAFETY: these signals carry their sender's pid, or 0.
                let is_from_program = unsafe { info.si_pid() } as u32 == tracing.pid();
                if is_from_keyboard && signal_target == SignalTarget::Process {
                    tracing.stop_waiting();
                } else if !is_from_program {
                    signal_target.signal(&tracing, signal);
                }
            }
        });
    }
}

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: without a new action, the call only reads the old one. Zeros are a valid action.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
