//! The ignored and blocked signals that cltop started with, which the program starts with too.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::sync::OnceLock;

use nix::sys::signal::SigSet;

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

/// Whether cltop started with the signal ignored, as under `nohup`.
pub fn was_ignored(signal: c_int) -> bool {
    inherited().is_ignored[signal as usize]
}

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: without a new action, the call only reads the old one. Zeros are a valid action.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
