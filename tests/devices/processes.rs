//! The first screen's list of processes.

use serde_json::json;

use crate::support::{Run, Sandbox, compile, wait_until};

#[test]
fn an_untraced_program_is_listed_and_stays_selected_as_rows_move() {
    let sandbox = Sandbox::new();
    let rank = compile::program("devices/rank.c", &["-lOpenCL"]);
    // Other tests' programs are on the list too, so these get a word to filter by.
    let word = format!("job{}", std::process::id());
    let start = |name: &str| {
        let program = sandbox.command(&rank).args(["64", name, &word]).start();
        wait_until("its buffer", || program.stdout().contains("ready"));
        program
    };
    let first = start("first");
    let mut terminal = sandbox.terminal(&["--no-bench"], 120, 30);
    terminal.wait_for("a attach");
    terminal.send(&format!("/{word}\rg"));
    let is_selected = |screen: &str| {
        let row = screen.lines().find(|row| row.starts_with("│▸"));
        row.is_some_and(|row| row.contains(&format!("64 first {word}")) && row.contains(" yes "))
    };
    let screen = terminal.wait_until("its row", is_selected);
    assert!(!screen.contains("No kernel") && !screen.contains("No buffer"), "{screen}");

    let _second = start("second");
    terminal.wait_for("64 second");
    // By pid, and then the reverse, so that it is the last row in one of the two orders.
    for (keys, header) in [(">>", "PID▲"), ("I", "PID▼")] {
        terminal.send(keys);
        terminal.wait_until(header, |screen| screen.contains(header) && is_selected(screen));
    }

    let snapshot = sandbox.save(&mut terminal);
    let sensors = snapshot["sensors"].as_array().unwrap();
    let users = &sensors.iter().find(|it| it["device"] == "0:0").unwrap()["latest"]["users"];
    let user = users.as_array().unwrap().iter().find(|it| it["pid"] == first.pid()).unwrap();
    assert_eq!(
        [&user["name"], &user["command"], &user["user"]],
        [&json!("rank"), &json!([]), &json!(null)]
    );
    assert_eq!(user["opencl"], "driver");
    assert!(!snapshot.to_string().contains(&word));
}
