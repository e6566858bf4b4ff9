//! The screen, in a real pseudo-terminal.

mod keys;
mod live;
mod rendering;
mod saving;
#[allow(dead_code)]
#[path = "../devices/script.rs"]
mod script;
#[path = "../support/mod.rs"]
mod support;
mod terminals;

use support::{Sandbox, Terminal, key, repository, wait_until};

const CLEAR: &str = "\x1b[2J";
const END_OF_FRAME: &str = "\x1b[0m";

/// A sandbox without any driver, which holds two snapshots of `sim.c` and one of the benchmarks.
fn with_files() -> Sandbox {
    let sandbox = Sandbox::with_drivers(&[]);
    for name in ["sim.json", "before.json", "bench.json"] {
        std::fs::copy(repository("tests/fixtures/screen").join(name), sandbox.path(name)).unwrap();
    }
    sandbox
}

fn view(sandbox: &Sandbox, args: &[&str], columns: u16, rows: u16) -> Terminal {
    let mut terminal = sandbox.terminal(&[&["view"], args].concat(), columns, rows);
    terminal.wait_for("q quit");
    terminal
}

/// Sends the keys and returns the screen once they have taken effect. It waits by forcing a redraw
/// with Ctrl-L, which also clears any notice.
#[track_caller]
fn screen_after(terminal: &mut Terminal, keys: &str) -> String {
    let redraws = terminal.output().matches(CLEAR).count();
    terminal.send(&format!("{keys}{}", key::CTRL_L));
    wait_until("a redraw", || {
        terminal.wait_until("nothing", |_| true);
        let output = terminal.output();
        output.matches(CLEAR).count() > redraws && output.ends_with(END_OF_FRAME)
    });
    terminal.text()
}

/// The words of the row that the cursor is on.
#[track_caller]
fn selected(screen: &str) -> Vec<&str> {
    let row = screen.lines().rev().find_map(|row| row.strip_prefix("│▸"));
    row.unwrap_or_else(|| panic!("no row is selected:\n{screen}")).split_whitespace().collect()
}

/// The column and row of the text's first occurrence.
#[track_caller]
fn position_of(screen: &str, text: &str) -> (u16, u16) {
    let in_row = |(row, y): (&str, u16)| Some((row[..row.find(text)?].chars().count() as u16, y));
    screen.lines().zip(0..).find_map(in_row).unwrap_or_else(|| panic!("no {text:?} in:\n{screen}"))
}
