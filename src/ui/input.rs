//! The threads that wait for keys, clicks and signals. Each ends when `forward` returns false.

use std::{io, thread};

use crossterm::event::{self, Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

const SIGNALS: [i32; 5] = [SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGCONT];

pub enum Input {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Resized,
    Signal(i32),
}

impl Input {
    /// `None` for a signal that means nothing to the screen.
    pub fn of_signal(signal: i32) -> Option<Self> {
        match signal {
            SIGWINCH => Some(Self::Resized),
            _ => SIGNALS.contains(&signal).then_some(Self::Signal(signal)),
        }
    }
}

pub fn forward_signals(forward: impl Fn(Input) -> bool + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new(SIGNALS)?;
    thread::spawn(move || signals.forever().map(Input::Signal).all(forward));
    Ok(())
}

pub fn forward_terminal(forward: impl Fn(Input) -> bool + Send + 'static) {
    use MouseEventKind::{Down, ScrollDown, ScrollUp};
    let wanted = |event| match event {
        Event::Key(key) => Some(Input::Key(key)),
        Event::Mouse(mouse) => {
            matches!(mouse.kind, Down(MouseButton::Left) | ScrollDown | ScrollUp)
                .then_some(Input::Mouse(mouse))
        }
        Event::Resize(..) => Some(Input::Resized),
        _ => None,
    };
    thread::spawn(move || {
        let events = std::iter::from_fn(|| event::read().ok());
        // A terminal that cannot be read has gone.
        events.filter_map(wanted).chain([Input::Signal(SIGHUP)]).all(forward)
    });
}
