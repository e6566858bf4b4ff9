//! The replay screen in a real terminal.

use crate::support::assert_contains;
use crate::{SCALE, sandbox_with, scale};

#[test]
fn a_key_writes_the_source_and_a_wrong_edit_shows_where_it_differs() {
    let sandbox = sandbox_with(&scale());
    let mut terminal = sandbox.terminal(&["replay", "k.clcap"], 80, 24);
    terminal.wait_for("matches the captured one exactly");
    terminal.send("1w");
    terminal.wait_for("Edit scale.cl");
    assert_eq!(sandbox.read("scale.cl"), SCALE);
    sandbox.write("scale.cl", "nonsense");
    terminal.wait_for("the build failed");
    sandbox.write("scale.cl", SCALE.replace("factor;", "factor + (i == 3000);"));
    terminal.wait_for("first at [3000]: 6002.0, captured as 6001.0");
    terminal.wait_for("Edit scale.cl");
    terminal.resize(80, 40);
    terminal.wait_for("  failed");
    terminal.resize(80, 24);
    terminal.send("3");
    assert_contains(&terminal.wait_for("× differs"), "6002.0 ×");
    // 1 in 6,001 is in the third quarter of the scale.
    assert_contains(&terminal.wait_for("error 1e-8 ░▒▓█ 1"), "·▓·");
    terminal.send("2");
    terminal.wait_for("memory and FP32 peaks");
    for (columns, rows) in [(40, 10), (41, 13), (110, 12), (200, 60), (20, 5), (80, 24)] {
        terminal.resize(columns, rows);
        for tab in ["5", "1", "2", "3", "h", "h", "4"] {
            terminal.send(tab);
            terminal.drain();
        }
    }
    terminal.wait_for("Press u");
    terminal.send("?");
    let help = terminal.wait_for("Run the launch again");
    assert!(!help.contains("benchmarks"), "{help}");
    terminal.send("1/no such row\r");
    terminal.wait_for("Nothing matches");
    terminal.send("q");
    assert_eq!(terminal.wait_for_exit().code(), Some(3));
    terminal.assert_restored();
}
