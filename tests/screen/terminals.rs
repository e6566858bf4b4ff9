//! Sizes, signals, colours and locales.

use vt100::Color;

use crate::script::Script;
use crate::support::key::{CTRL_Z, ENTER};
use crate::support::{
    CLTOP, Sandbox, Signal, Terminal, assert_contains, children_of, is_alive, wait_until,
};
use crate::{position_of, screen_after, selected, view, with_files};

#[test]
fn resizing_down_to_nothing_and_back_restores_the_screen() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    let before = screen_after(&mut terminal, "3j");
    for (columns, rows, text) in [
        (39, 24, "Too small: 39x24"),
        (0, 0, ""),
        (1, 1, ""),
        (200, 2, "Too small: 200x2"),
        (300, 100, "q quit"),
    ] {
        terminal.resize(columns, rows);
        screen_after(&mut terminal, "");
        terminal.wait_for(text);
    }
    terminal.resize(80, 24);
    terminal.wait_until("the same screen, unasked", |screen| screen == before);
}

#[test]
fn sixteen_devices_can_all_be_reached_at_80x24() {
    let cards = (1..16).fold(Script::card("Card 0"), |all, n| all.device(format!("Card {n}")));
    let (sandbox, _) = cards.alone();
    let mut terminal = sandbox.terminal(&["--no-bench"], 80, 24);
    terminal.wait_for("1/16");
    for keys in ["1G", "2G", "6lG"] {
        assert_eq!(selected(&screen_after(&mut terminal, keys))[..3], ["0:15", "Card", "15"]);
    }
}

#[test]
fn without_a_device_every_panel_still_draws() {
    let mut terminal = Sandbox::with_drivers(&[]).terminal(&[], 80, 24);
    terminal.wait_for("No OpenCL device");
    for panel in '1'..='8' {
        assert_contains(&screen_after(&mut terminal, &format!("{panel}jG{ENTER}>+")), "q quit");
    }
    terminal.send("b");
    terminal.wait_for("There is no device to benchmark");
}

#[test]
fn a_signal_restores_the_terminal_and_leaves_no_worker() {
    let sandbox = Sandbox::new();
    for signal in [Some(Signal::SIGTERM), Some(Signal::SIGINT), None] {
        let mut terminal = sandbox.terminal(&["--no-bench"], 80, 24);
        terminal.wait_for("0:0");
        terminal.send("B");
        let mut workers = Vec::new();
        terminal.wait_until("a worker", |screen| screen.contains("Running the whole suite"));
        wait_until("a worker", || {
            workers = children_of(terminal.pid());
            !workers.is_empty()
        });
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.hang_up(),
        }
        let status = 128 + signal.unwrap_or(Signal::SIGHUP) as i32;
        assert_eq!(terminal.wait_for_exit().code(), Some(status));
        if signal.is_some() {
            terminal.assert_restored();
        }
        wait_until("the workers' end", || !workers.iter().copied().any(is_alive));
    }
}

#[test]
fn it_ends_with_its_terminal_even_if_no_signal_comes() {
    let sandbox = with_files();
    // In a session of its own it has no controlling terminal, and so gets no SIGHUP.
    let mut command = sandbox.command("sh");
    command.args([
        "-c",
        "trap '' HUP; setsid --wait \"$0\" view sim.json; echo $? > status",
        CLTOP,
    ]);
    let mut terminal = Terminal::spawn(command, 80, 24);
    terminal.wait_for("q quit");
    terminal.hang_up();
    terminal.wait_for_exit();
    assert_eq!(sandbox.read("status"), "129\n");
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let sandbox = with_files();
    let mut command = sandbox.command("sh");
    command.args(["-mc", "\"$0\" view sim.json; echo at the prompt; read line; fg", CLTOP]);
    let mut terminal = Terminal::spawn(command, 80, 24);
    terminal.wait_for("q quit");
    let before = screen_after(&mut terminal, "3");
    terminal.send(CTRL_Z);
    terminal.wait_for("at the prompt");
    terminal.assert_restored();
    terminal.send("\n");
    terminal.wait_until("the screen again", |screen| screen == before);
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
    terminal.assert_restored();
}

/// The colours of every cell of every panel.
fn colours(terminal: &mut Terminal) -> Vec<Color> {
    let mut colours = Vec::new();
    for panel in '1'..='7' {
        screen_after(terminal, &panel.to_string());
        let cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
        let cells = cells.filter_map(|(row, column)| terminal.screen().cell(row, column));
        colours.extend(cells.flat_map(|cell| [cell.fgcolor(), cell.bgcolor()]));
    }
    colours
}

#[test]
fn with_no_color_the_selection_is_reversed() {
    let mut sandbox = with_files();
    sandbox.set_env("NO_COLOR", "1");
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    assert!(colours(&mut terminal).iter().all(|&colour| colour == Color::Default));
    let screen = screen_after(&mut terminal, "3");
    let is_reversed = |text| {
        let (column, row) = position_of(&screen, text);
        terminal.screen().cell(row, column).unwrap().inverse()
    };
    assert_eq!(["forces", "integrate"].map(is_reversed), [true, false]);
}

#[test]
fn a_terminal_of_16_colours_gets_only_those_and_their_own_codes() {
    let mut sandbox = with_files();
    sandbox.set_env("TERM", "linux");
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    let colours = colours(&mut terminal);
    assert!(colours.iter().all(|colour| matches!(colour, Color::Default | Color::Idx(..16))));
    assert!(colours.iter().any(|&colour| colour != Color::Default));
    assert!(!terminal.output().contains("8;5;"), "a 256-colour code was sent");
}

#[test]
fn the_light_theme_paints_its_own_background_and_t_changes_it() {
    let mut sandbox = with_files();
    sandbox.set_env("COLORTERM", "truecolor");
    let mut terminal = view(&sandbox, &["sim.json", "--theme", "light"], 80, 24);
    let corner = |terminal: &Terminal| terminal.screen().cell(23, 0).unwrap().bgcolor();
    let light = corner(&terminal);
    assert!(matches!(light, Color::Rgb(220.., 220.., 220..)), "{light:?}");
    screen_after(&mut terminal, "t");
    assert_ne!(corner(&terminal), light);
}

#[test]
fn without_utf_8_only_ascii_is_sent() {
    let mut sandbox = with_files();
    sandbox.set_env("LANG", "C");
    let mut terminal = view(&sandbox, &["sim.json", "bench.json"], 80, 24);
    for panel in '1'..='7' {
        screen_after(&mut terminal, &panel.to_string());
        screen_after(&mut terminal, ENTER);
    }
    assert_contains(&screen_after(&mut terminal, "33"), "|>forces");
    assert!(terminal.output().is_ascii());
}

#[test]
fn hostile_names_stay_text() {
    let sandbox = with_files();
    let name = format!("=1+1\\\"\\n\\u001b]0;title\\u0007\\u009b2J\\u202e漢字{}", "x".repeat(4000));
    let hostile = ["forces", "make_scratch", "pthread"]
        .into_iter()
        .fold(sandbox.read("sim.json"), |file, word| file.replace(word, &name));
    sandbox.write("hostile.json", hostile);
    let mut terminal = view(&sandbox, &["hostile.json"], 120, 30);
    for keys in ('1'..='7').flat_map(|panel| [panel.to_string(), ENTER.to_owned()]) {
        assert_contains(screen_after(&mut terminal, &keys).lines().last().unwrap(), "q quit");
    }
    assert_contains(&screen_after(&mut terminal, "33"), "▸=1+1\" ?]0;title…x");
    assert!(!terminal.output().contains(['\x07', '\n', '\u{9b}', '\u{202e}']));
    assert!(!terminal.output().contains("\x1b]"));
}
