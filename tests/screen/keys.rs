//! What keys and the mouse do.

use crate::support::key::*;
use crate::support::{Sandbox, assert_contains};
use crate::{position_of, screen_after, selected, view, with_files};

#[test]
fn tab_goes_round_the_panels() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    for title in [
        "Devices",
        "Kernels",
        "Call sites",
        "Timeline",
        "Benchmarks",
        "Findings",
        "Traced programs",
    ] {
        assert_contains(
            screen_after(&mut terminal, TAB).lines().nth(1).unwrap(),
            &format!("╭ {title}"),
        );
    }
    assert_contains(&screen_after(&mut terminal, SHIFT_TAB), "╭ Findings");
}

#[test]
fn the_cursor_moves_and_follows_its_row_through_a_new_order() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    screen_after(&mut terminal, "4l");
    let moves = [("j", "#3"), (DOWN, "#4"), ("k", "#3"), ("G", "#41"), (UP, "#40"), (HOME, "#2")];
    for (keys, id) in moves.into_iter().chain([(END, "#41"), ("gjj", "#4"), ("I", "#4")]) {
        assert_eq!(selected(&screen_after(&mut terminal, keys))[0], id, "after {keys:?}");
    }
    assert_contains(&terminal.text(), " 38/40 ");
    assert_contains(&screen_after(&mut terminal, "<"), "ID▲");
    assert_contains(&terminal.text(), " 3/40 ");
    let paged = screen_after(&mut terminal, PAGE_DOWN);
    assert!(!paged.contains(" #4 "), "{paged}");
    assert_eq!(selected(&screen_after(&mut terminal, PAGE_UP))[0], "#4");
}

#[test]
fn a_filter_takes_the_letters_that_are_keys_until_it_is_kept_or_cleared() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    assert_contains(&screen_after(&mut terminal, "3/q"), "Nothing matches");
    let screen = screen_after(&mut terminal, &format!("/{BACKSPACE}INTEG{ENTER}"));
    assert_eq!(selected(&screen)[0], "integrate");
    assert_contains(&screen, "1/1 of 2");
    terminal.send(ESCAPE);
    terminal.wait_for("forces");
    assert_eq!(selected(&screen_after(&mut terminal, &format!("4l/#17{ENTER}")))[0], "#17");
}

#[test]
fn escape_leaves_a_drilldown_and_an_overlay() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    assert_contains(&screen_after(&mut terminal, &format!("3{ENTER}")), "Kernel forces");
    assert_contains(&screen_after(&mut terminal, F1), "╭ Keys");
    terminal.send(ESCAPE);
    terminal.wait_for_absence("╭ Keys");
    terminal.wait_for("Kernel forces");
    terminal.send(ESCAPE);
    terminal.wait_for("╭ Kernels");
}

#[test]
fn the_mouse_picks_tabs_rows_and_columns() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 120, 30);
    let mut click = |text: &str| {
        let (column, row) = position_of(&screen_after(&mut terminal, ""), text);
        terminal.click(column, row);
        screen_after(&mut terminal, "")
    };
    assert_contains(&click("3 Kernels"), "╭ Kernels");
    assert_contains(&click("NAME"), "NAME▲");
    assert_contains(&click("NAME"), "NAME▼");
    assert_eq!(selected(&click("forces"))[0], "forces");
    assert_contains(&click("forces"), "Kernel forces");
    assert_contains(&click("esc back"), "╭ Kernels");
    let (column, row) = position_of(&screen_after(&mut terminal, "4"), "#3");
    let wheel = format!("\x1b[<65;{};{}M", column + 1, row + 1);
    assert_eq!(selected(&screen_after(&mut terminal, &wheel))[0], "#5");
}

#[test]
fn the_timeline_steps_zooms_pans_and_follows_again() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 120, 30);
    let length = |screen: &str| {
        let words: Vec<_> = screen.lines().nth(1).unwrap().split_whitespace().rev().collect();
        assert_eq!(words[1], "ms");
        words[2].parse::<f64>().unwrap()
    };
    let whole = screen_after(&mut terminal, "5");
    assert_contains(&whole, " all ");
    let following = screen_after(&mut terminal, "+");
    assert!(length(&following) < length(&whole));
    assert_contains(&following, "newest");
    assert_eq!(selected(&following)[1], "integrate");
    let held = screen_after(&mut terminal, LEFT);
    assert_contains(&held, "held");
    assert_eq!(selected(&held)[1], "forces");
    assert!(length(&screen_after(&mut terminal, "+")) < length(&held));
    assert_eq!(selected(&terminal.text())[..4], selected(&held)[..4]);
    assert_eq!(length(&screen_after(&mut terminal, "-")), length(&held));
    assert_ne!(selected(&screen_after(&mut terminal, PAGE_UP))[..4], selected(&held)[..4]);
    assert_eq!(screen_after(&mut terminal, END), following);
    assert_contains(&screen_after(&mut terminal, ENTER), "Command  integrate");
    assert_contains(&screen_after(&mut terminal, ENTER), "Kernel integrate");
}

#[test]
fn each_key_to_quit_leaves_the_terminal_as_it_was() {
    let sandbox = with_files();
    for quit in ["q", F10, CTRL_C] {
        let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
        terminal.send(quit);
        assert_eq!(terminal.wait_for_exit().code(), Some(0));
        terminal.assert_restored();
    }
}

#[test]
fn a_saved_snapshot_touches_no_driver_even_when_asked_to_benchmark() {
    let (sandbox, files) = (Sandbox::new(), with_files());
    let mut terminal = view(&sandbox, &[files.path("sim.json").to_str().unwrap()], 80, 24);
    terminal.send("b");
    terminal.wait_for("This is a saved snapshot");
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", terminal.pid())).unwrap();
    assert!(!maps.contains("libOpenCL"), "{maps}");
    assert_eq!(crate::support::children_of(terminal.pid()), [0; 0]);
}
