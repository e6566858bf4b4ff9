//! Forwards signals to the program. cltop itself survives them, to write the report.

use std::mem::MaybeUninit;
use std::{io, ptr, thread};

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::trace::Tracing;

const FORWARDED: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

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
        let signals = FORWARDED.into_iter().filter(|&signal| !is_ignored(signal));
        SignalsInfo::new(signals.map(|signal| signal as i32)).map(Self)
    }

    pub fn forward_to(mut self, tracing: Tracing, signal_target: SignalTarget) {
        thread::spawn(move || {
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

fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: without a new action, the call only reads the old one. Zeros are a valid action.
    unsafe {
        libc::sigaction(signal as i32, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
