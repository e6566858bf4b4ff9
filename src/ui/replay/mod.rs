//! The screen of `cltop replay`: its event loop.

mod app;
mod buffer_page;
mod charts;
mod heat_map;
mod limits;
mod text_box;

use std::sync::{Arc, mpsc};

use anyhow::Context;
use signal_hook::consts::{SIGCONT, SIGHUP};

use self::app::{ReplayApp, ReplayEffect};
use super::input::{self, Input};
use super::terminal::Terminal;
use crate::config::{Settings, Themes};
use crate::replay::{ReplayOptions, ReplayUpdate, Report, SessionThread, UnpackedCapture};

enum ReplayMessage {
    Input(Input),
    Update(ReplayUpdate),
}

/// Runs until the user quits. Returns the last report, and the signal if one ended it.
pub fn run(
    settings: &Settings,
    themes: Themes,
    data: UnpackedCapture,
    options: ReplayOptions,
) -> anyhow::Result<(Option<Arc<Report>>, Option<i32>)> {
    let (sender, messages) = mpsc::channel();
    let updates = sender.clone();
    let forward = move |input| sender.send(ReplayMessage::Input(input)).is_ok();
    input::forward_signals(forward.clone())?;
    let mut app = ReplayApp::new(themes, settings.ascii, options.tunes);
    let session = SessionThread::start(data, options, move |update| {
        _ = updates.send(ReplayMessage::Update(update))
    })?;
    let mut terminal = Terminal::take(settings.mouse).context("cannot set up the terminal")?;
    input::forward_terminal(forward);
    loop {
        match terminal.draw(|buffer| app.draw(buffer)) {
            // The terminal hung up, but SIGHUP went to another process.
            Err(error) if error.raw_os_error() == Some(libc::EIO) => {
                return Ok((app.report, Some(SIGHUP)));
            }
            outcome => outcome.context("cannot draw")?,
        }
        for message in [messages.recv()?].into_iter().chain(messages.try_iter()) {
            let effect = match message {
                ReplayMessage::Update(update) => app.update(update).map(|()| None)?,
                ReplayMessage::Input(Input::Key(key)) => app.key(key),
                ReplayMessage::Input(Input::Mouse(mouse)) => app.mouse(mouse),
                ReplayMessage::Input(Input::Resized | Input::Signal(SIGCONT)) => {
                    Some(ReplayEffect::Redraw)
                }
                ReplayMessage::Input(Input::Signal(signal)) => {
                    return Ok((app.report, Some(signal)));
                }
            };
            match effect {
                Some(ReplayEffect::Command(command)) => session.send(command),
                Some(ReplayEffect::Redraw) => terminal.reinitialize()?,
                Some(ReplayEffect::Suspend) => terminal.suspend()?,
                Some(ReplayEffect::Quit) => return Ok((app.report, None)),
                None => {}
            }
        }
    }
}
