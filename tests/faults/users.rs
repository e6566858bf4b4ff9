//! Two unprivileged users on one machine, with one `/tmp` and no runtime directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::load;
use crate::support::{CLTOP, Run, Sandbox, Signal, Terminal, assert_contains, wait_until};

const FIRST: u32 = 1001;
const SECOND: u32 = 1002;

/// The sandbox's directory is the users' `/tmp`.
struct Machine(Sandbox);

impl Machine {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        fs::set_permissions(sandbox.root(), fs::Permissions::from_mode(0o1777)).unwrap();
        for (name, binary) in [
            ("cltop", CLTOP.into()),
            ("first-job", load::program()),
            ("second-job", load::program()),
        ] {
            sandbox.install(binary, name);
        }
        Self(sandbox)
    }

    fn command(&self, user: u32, line: &str) -> Command {
        let mut command = self.0.isolated("mount --bind . /tmp; cd /tmp", "setpriv");
        command.args([format!("--reuid={user}"), format!("--regid={user}")]);
        command.args([
            "--clear-groups",
            "env",
            "-i",
            "LANG=C.UTF-8",
            "TERM=xterm",
            "PATH=/usr/bin",
        ]);
        command.args(["OCL_ICD_VENDORS=pocl.icd", &format!("HOME=/tmp/home-{user}")]);
        command.args(line.split(' '));
        command
    }

    fn run_directories(&self) -> usize {
        self.0.files("").iter().filter(|name| name.starts_with("cltop-run-")).count()
    }
}

impl Drop for Machine {
    /// Whoever runs the tests may not be able to remove the users' directories.
    fn drop(&mut self) {
        self.0.isolated("rm -rf ./*", "true").run();
    }
}

#[test]
fn each_sees_only_their_own_programs_and_disturbs_nobody() {
    let machine = Machine::new();
    let endless = "launches=1000000 batch=1 pause=50000";
    let mut first =
        machine.command(FIRST, &format!("./cltop run -- ./first-job {endless}")).start();
    wait_until("the first run", || machine.run_directories() == 1);
    let mut second =
        machine.command(SECOND, &format!("./cltop run -- ./second-job {endless}")).start();

    let view = |user| Terminal::spawn(machine.command(user, "./cltop --no-bench"), 160, 48);
    let (mut first_view, mut second_view) = (view(FIRST), view(SECOND));
    first_view.wait_for("first-job");
    second_view.wait_for("second-job");
    first_view.wait_for("add0");
    second_view.wait_for("add0");
    first_view.drain();
    assert!(!first_view.output().contains("second-job"));
    assert!(!second_view.output().contains("first-job"));
    assert_eq!(machine.run_directories(), 2);
    for name in machine.0.files("").iter().filter(|name| name.starts_with("cltop-")) {
        let mode = fs::metadata(machine.0.path(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name} is open to others");
    }

    for run in [&mut first, &mut second] {
        run.signal(Signal::SIGTERM);
        assert_contains(&run.finish().exits_with(143).stderr, "add0");
    }
    assert_eq!(machine.run_directories(), 0);
}

#[test]
fn a_directory_that_someone_else_owns_is_not_used_and_the_run_goes_on() {
    let machine = Machine::new();
    let directory = format!("cltop-{SECOND}");
    machine.command(FIRST, &format!("mkdir -m 777 {directory}")).run().success();
    let run = "./cltop run -o out.json -- ./second-job launches=9";
    let output = machine.command(SECOND, run).run().success();
    assert_contains(&output.stderr, "belongs to, or is open to, another user");
    assert_eq!(load::total(&machine.0.read_json("out.json")["kernels"], "launches"), 9);
    assert_eq!(machine.0.files(directory), [""; 0]);
}
