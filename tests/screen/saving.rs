//! Saving, exporting, and the files that the screen is given.

use crate::support::key::ENTER;
use crate::support::{CLTOP, Terminal, assert_contains};
use crate::{screen_after, view, with_files};

#[test]
fn reopening_and_saving_loses_nothing() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 80, 24);
    let saved = sandbox.save(&mut terminal);
    let original = sandbox.read_json("sim.json");
    for key in ["kernels", "buffers", "stacks", "timeline", "findings", "now_ns"] {
        crate::support::assert_kept(&original[key], &saved[key], key);
    }
}

#[test]
fn the_menu_writes_what_the_export_command_writes() {
    let sandbox = with_files();
    let mut terminal = view(&sandbox, &["sim.json"], 160, 24);
    for (down, format) in ["json", "csv", "trace", "hlog", "text"].into_iter().enumerate() {
        screen_after(&mut terminal, &format!("e{}", "j".repeat(down)));
        terminal.send(ENTER);
        terminal.wait_for("Saved ");
        let file = sandbox.files("").into_iter().find(|name| name.starts_with("cltop-")).unwrap();
        let expected = sandbox.run(&["export", "sim.json", "--format", format]).success().stdout;
        assert!(sandbox.read(&file) == expected, "{file} is not the export as {format}");
        std::fs::remove_file(sandbox.path(file)).unwrap();
    }
}

#[test]
fn a_failing_save_says_why_and_keeps_the_data_and_older_files() {
    let sandbox = with_files();
    for (break_disk, cause) in [
        ("cat /dev/zero > filler || true", "No space left"),
        ("mount -o remount,ro .", "Read-only file system"),
    ] {
        let setup = format!(
            "mkdir -p disk; mount -t tmpfs -o size=16k none disk; cd disk
             echo older > cltop-older.json; {break_disk}"
        );
        let mut command = sandbox.isolated(&setup, CLTOP);
        command.arg("view").arg(sandbox.path("sim.json"));
        let mut terminal = Terminal::spawn(command, 200, 30);
        terminal.wait_for("q quit");
        terminal.send("s");
        assert_contains(&terminal.wait_for(cause), "Not saved");
        assert_contains(&screen_after(&mut terminal, "3"), "forces");
        let directory = format!("/proc/{}/cwd", terminal.pid());
        let mut files = sandbox.files(&directory);
        files.retain(|name| name != "filler");
        assert_eq!(files, ["cltop-older.json"]);
        assert_eq!(sandbox.read(format!("{directory}/cltop-older.json")), "older\n");
    }
}

#[test]
fn a_bad_file_is_refused_by_name_before_the_screen_opens() {
    let sandbox = with_files();
    sandbox.write("cut.json", &sandbox.read("sim.json")[..500]);
    for args in [
        &["view", "cut.json"][..],
        &["view", "sim.json", "--baseline", "cut.json"],
        &["--baseline", "cut.json"],
    ] {
        let mut terminal = sandbox.terminal(args, 120, 24);
        assert_eq!(terminal.wait_for_exit().code(), Some(1));
        assert!(terminal.output().starts_with("cltop: "), "{:?}", terminal.output());
        assert_contains(&terminal.text(), "cut.json");
    }
}

#[test]
fn without_a_terminal_it_names_the_commands_that_need_none() {
    let sandbox = with_files();
    for args in [&[][..], &["view", "sim.json"]] {
        let finished = sandbox.run(args).exits_with(1);
        assert_contains(&finished.stderr, "needs a terminal");
        assert_eq!(finished.stdout, "");
    }
}
