//! A program that floods the Output panel with lines and escape codes.

use std::fs;
use std::time::Instant;

use crate::support::{Sandbox, status_bytes};

/// Colours, a cleared screen, a new title, and leaving the alternate screen.
const LINE: &str =
    "\x1b[31mred\x1b[2J\x1b]0;a new title\x07\x1b[?1049l and some plain text after it";

/// Gives the seconds until the last line shows, and cltop's highest resident size.
pub fn print(bytes: u64) -> (f64, u64) {
    const LAST: &str = "the last line";
    let (sandbox, start) = (Sandbox::new(), Instant::now());
    let lines = bytes.div_ceil(LINE.len() as u64 + 1);
    sandbox.write("line", LINE);
    sandbox.write("flood", format!("yes \"$(cat line)\" | head -n {lines}; echo {LAST}"));
    let mut terminal = sandbox.terminal(&["run", "--", "sh", "flood"], 120, 36);
    terminal.wait_for("Output");
    terminal.send("8");
    terminal.wait_for("has ended");
    terminal.wait_for(LAST);
    let seconds = start.elapsed().as_secs_f64();
    terminal.wait_for("red and some plain text after it");
    assert!(terminal.screen().alternate_screen());
    let peak = status_bytes(terminal.pid(), "VmHWM").unwrap();

    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    terminal.assert_restored();
    assert!(!terminal.output().contains("a new title"));
    let log = sandbox.files("").into_iter().find(|name| name.ends_with(".log")).unwrap();
    let expected = lines * (LINE.len() as u64 + 1) + LAST.len() as u64 + 1;
    assert_eq!(fs::metadata(sandbox.path(log)).unwrap().len(), expected);
    (seconds, peak)
}
