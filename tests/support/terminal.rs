//! Drives a program in a real pseudo-terminal and reads its screen.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{PtyMaster, Winsize, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{Termios, tcgetattr};

use super::process::Group;
use super::{POLL_INTERVAL, TIMEOUT};

/// What xterm sends.
pub mod key {
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const RIGHT: &str = "\x1b[C";
    pub const LEFT: &str = "\x1b[D";
    pub const HOME: &str = "\x1b[H";
    pub const END: &str = "\x1b[F";
    pub const PAGE_UP: &str = "\x1b[5~";
    pub const PAGE_DOWN: &str = "\x1b[6~";
    pub const ENTER: &str = "\r";
    /// Wait for its effect before the next key, or the two read as Alt and that key.
    pub const ESCAPE: &str = "\x1b";
    pub const TAB: &str = "\t";
    pub const SHIFT_TAB: &str = "\x1b[Z";
    pub const BACKSPACE: &str = "\x7f";
    pub const F1: &str = "\x1bOP";
    pub const F10: &str = "\x1b[21~";
    pub const CTRL_C: &str = "\x03";
    pub const CTRL_L: &str = "\x0c";
    pub const CTRL_R: &str = "\x12";
    pub const CTRL_Z: &str = "\x1a";
}

/// A pseudo-terminal passes a large write on in parts.
const REST_OF_FRAME: Duration = Duration::from_millis(30);
const CURSOR_QUERY: &[u8] = b"\x1b[6n";

/// Output is read only while a test waits through one of these methods.
pub struct Terminal {
    group: Group,
    /// `None` after a hang-up.
    master: Option<PtyMaster>,
    slave: File,
    first_modes: Termios,
    parser: vt100::Parser,
    output: Vec<u8>,
    /// The last read was large, so it may have been the first part of a frame.
    expects_more: bool,
}

impl Terminal {
    /// The command leads a new session, with this as its controlling terminal.
    pub fn spawn(mut command: Command, columns: u16, rows: u16) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).unwrap();
        unlockpt(&master).unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY);
        let slave = options.open(ptsname_r(&master).unwrap()).unwrap();
        set_window_size(&slave, columns, rows);
        let first_modes = tcgetattr(&slave).unwrap();

        let stream = || slave.try_clone().unwrap();
        command.stdin(stream()).stdout(stream()).stderr(stream());
        super::process::heed_signals(&mut command);
        // SAFETY: between fork and exec, the closure makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                if libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY, 0) < 0 {
                    return Err(io::Error::last_os_error());
                }
                Ok(())
            });
        }
        let group = Group(command.spawn().unwrap());
        let parser = vt100::Parser::new(at_least_one(rows), at_least_one(columns), 0);
        Self {
            group,
            master: Some(master),
            slave,
            first_modes,
            parser,
            output: Vec::new(),
            expects_more: false,
        }
    }

    pub fn pid(&self) -> u32 {
        self.group.0.id()
    }

    pub fn send(&mut self, keys: &str) {
        self.master.as_mut().expect("an open terminal").write_all(keys.as_bytes()).unwrap();
    }

    /// A left click, counted from 0 at the top left.
    pub fn click(&mut self, column: u16, row: u16) {
        let (x, y) = (column + 1, row + 1);
        self.send(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"));
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.drain();
        self.parser.set_size(at_least_one(rows), at_least_one(columns));
        set_window_size(&self.slave, columns, rows);
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.group.id(), signal).unwrap();
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(&mut self) {
        self.master = None;
    }

    /// The cells with their colours, as of the last wait.
    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    /// The screen's text, a line for each row, as of the last wait.
    pub fn text(&self) -> String {
        let (_, columns) = self.screen().size();
        self.screen().rows(0, columns.get()).collect::<Vec<_>>().join("\n")
    }

    /// Everything that the program wrote, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }

    /// Returns the screen that shows `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for_absence(&mut self, text: &str) -> String {
        self.wait_until(&format!("{text:?} to go"), |screen| !screen.contains(text))
    }

    /// Returns the screen of which `holds` is true.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&str) -> bool) -> String {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let ended = self.group.0.try_wait().unwrap();
            self.drain();
            let screen = self.text();
            if holds(&screen) {
                return screen;
            }
            assert!(ended.is_none(), "ended with {ended:?} while waiting for {what}:\n{screen}");
            assert!(Instant::now() < deadline, "gave up waiting for {what}:\n{screen}");
            self.read_once(POLL_INTERVAL);
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            if let Some(status) = self.group.0.try_wait().unwrap() {
                self.drain();
                return status;
            }
            assert!(Instant::now() < deadline, "still running:\n{}", self.text());
            self.read_once(POLL_INTERVAL);
        }
    }

    /// Checks that the line discipline, screen, cursor and mouse are as the program found them.
    #[track_caller]
    pub fn assert_restored(&mut self) {
        self.drain();
        assert_eq!(tcgetattr(&self.slave).unwrap(), self.first_modes, "terminal modes");
        let screen = self.screen();
        assert!(!screen.alternate_screen(), "still on the alternate screen");
        assert!(!screen.hide_cursor(), "the cursor is still hidden");
        assert!(!screen.bracketed_paste(), "bracketed paste is still on");
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    }

    /// Reads what is waiting, but gives up on a program that never pauses.
    pub fn drain(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(1);
        loop {
            let patience = if self.expects_more { REST_OF_FRAME } else { Duration::ZERO };
            if !self.read_once(patience) || Instant::now() >= deadline {
                return;
            }
        }
    }

    fn read_once(&mut self, timeout: Duration) -> bool {
        self.expects_more = false;
        let Some(master) = &mut self.master else {
            std::thread::sleep(timeout);
            return false;
        };
        let mut waiting = [PollFd::new(master.as_fd(), PollFlags::POLLIN)];
        if poll(&mut waiting, PollTimeout::try_from(timeout).unwrap()) != Ok(1) {
            return false;
        }
        let mut buffer = [0; 16 * 1024];
        let Ok(length @ 1..) = master.read(&mut buffer) else { return false };
        let bytes = &buffer[..length];
        self.expects_more = length >= 1024;
        self.parser.process(bytes);
        self.output.extend_from_slice(bytes);
        if bytes.windows(CURSOR_QUERY.len()).any(|window| window == CURSOR_QUERY) {
            let (row, column) = self.screen().cursor_position();
            self.send(&format!("\x1b[{};{}R", row + 1, column + 1));
        }
        true
    }
}

/// The kernel allows a size of zero and vt100 does not.
fn at_least_one(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN)
}

fn set_window_size(terminal: &File, columns: u16, rows: u16) {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCSWINSZ reads one `Winsize`, which outlives the call.
    assert_eq!(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}
