//! A signal in the one moment at which a new file has a temporary name.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::support::{Run, Sandbox, assert_contains, compile};

const FILE: &str = "out.json";
const OLDER_FILE: &str = "an older file";

fn save_with(signal: i32) -> (Sandbox, ExitStatus) {
    let library = compile::library("faults/signal_at_rename.c", "signal_at_rename.so", &[]);
    let sandbox = Sandbox::new();
    sandbox.write(FILE, OLDER_FILE);
    let mut cltop = sandbox.cltop(&["run", "--no-tui", "-o", FILE, "--", "true"]);
    let output = cltop.env("LD_PRELOAD", library).env("SIGNAL_AT_RENAME", signal.to_string()).run();
    assert_contains(&output.stderr, "signalled at the rename to out.json");
    (sandbox, output.status)
}

fn hidden_files(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files("").into_iter().filter(|name| name.starts_with('.')).collect()
}

#[test]
fn a_signal_that_can_be_caught_lets_it_finish() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let (sandbox, _) = save_with(signal);
        sandbox.run(&["export", "--format", "text", FILE]).success();
        assert_eq!(hidden_files(&sandbox), [""; 0]);
    }
}

#[test]
fn a_kill_leaves_the_older_file_and_a_whole_new_one() {
    let (sandbox, status) = save_with(libc::SIGKILL);
    assert_eq!(status.signal(), Some(libc::SIGKILL));
    assert_eq!(sandbox.read(FILE), OLDER_FILE);
    let [new] = &hidden_files(&sandbox)[..] else { panic!("{:?}", sandbox.files("")) };
    assert!(new.starts_with(".out.json."), "{new}");
    sandbox.run(&["export", "--format", "text", new]).success();
}
