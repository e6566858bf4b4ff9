//! Leaves the program's signals as they would be untraced. cltop itself survives them, to write
//! the report.

mod audience;
mod forwarder;
mod inherited;
pub mod witness;

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGINT, SIGQUIT};

pub use forwarder::{Placement, SignalForwarder};
pub use inherited::pass_on_inherited;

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
