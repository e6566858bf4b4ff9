//! Sets up the terminal, and restores it on exit, panic or suspension.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use nix::sys::signal::{Signal, killpg};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::escapes;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// ratatui's own `Terminal` is not used. Clearing it reads from the terminal, which races with the
/// input thread, and dropping it prints, which panics after a hang-up.
pub struct Terminal {
    wants_mouse: bool,
    shown: Buffer,
    next: Buffer,
}

impl Terminal {
    /// Larger than any real window. It bounds the memory of a frame.
    const MAX_SIDE: u16 = 1000;

    pub fn take(wants_mouse: bool) -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        let mut terminal = Self { wants_mouse, shown: Buffer::default(), next: Buffer::default() };
        terminal.reinitialize()?;
        Ok(terminal)
    }

    /// Sets the terminal up afresh, whatever another program has done to it.
    pub fn reinitialize(&mut self) -> io::Result<()> {
        if !IS_TAKEN.swap(true, Ordering::SeqCst) {
            execute!(io::stdout(), EnterAlternateScreen)?;
        }
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), cursor::Hide)?;
        if self.wants_mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        self.shown = Buffer::default();
        Ok(())
    }

    /// Stops the whole job, as Ctrl-Z does elsewhere, and returns when the shell continues it.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        killpg(nix::unistd::getpgrp(), Signal::SIGTSTP)?;
        self.reinitialize()
    }

    /// Sends what differs from the last frame, in one write.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("another thread has panicked"));
        }
        let (width, height) = terminal::size()?;
        let area = Rect::new(0, 0, width.clamp(1, Self::MAX_SIDE), height.clamp(1, Self::MAX_SIDE));
        let mut bytes = Vec::new();
        if self.shown.area != area {
            self.shown = Buffer::empty(area);
            self.next = Buffer::empty(area);
            execute!(bytes, Clear(ClearType::All))?;
        }
        paint(&mut self.next);
        escapes::write(&mut bytes, self.shown.diff_iter(&self.next))?;
        std::mem::swap(&mut self.shown, &mut self.next);
        let mut out = io::stdout().lock();
        out.write_all(&bytes)?;
        out.flush()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Errors are ignored: this fails after a hang-up, when they cannot be reported.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
