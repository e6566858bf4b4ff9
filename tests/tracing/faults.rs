//! cltop does not harm the program, and survives faults in the program and its environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{CLTOP, Run, Sandbox, Signal, assert_contains, is_alive, wait_until};
use crate::trace::{SNAPSHOT, Trace, command, fields, number, program, trace, waiting_program};

/// Enough buffers that their records overflow the ring.
const FLOOD: &str = "200000";

fn run_directories(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(sandbox.path("tmp")).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.to_str().unwrap().contains("cltop-run-")).collect()
}

/// Shell commands that put a new tmpfs over `directory`. The sandbox stays at its path even if that
/// is below `directory`. The checkout does not, so install executables in the sandbox.
fn mount_over(directory: &str, options: &str) -> String {
    format!(
        r#"mkdir -p new; mount -t tmpfs -o {options} none new
        case $PWD in {directory}/*)
            mkdir -p "new${{PWD#{directory}}}"; mount --bind . "new${{PWD#{directory}}}"
        esac
        mount --rbind new {directory}"#
    )
}

#[test]
fn the_program_outlives_a_killed_cltop_and_a_later_run_cleans_up() {
    let sandbox = Sandbox::new();
    let mut running = command(&sandbox, &[&program("endings"), "wait", FLOOD]).start();
    let pid = waiting_program(&running);
    running.signal(Signal::SIGKILL);
    running.finish();
    let [directory] = &run_directories(&sandbox)[..] else { panic!("not one directory") };
    assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    // While the program runs, its children need the directory.
    trace(&sandbox, &["true"]);
    sandbox.write("go", "");
    wait_until("the program to end", || !is_alive(pid));
    assert!(running.stdout().ends_with("counted 200010\na child has run\n"));
    assert_eq!(running.stderr(), "");

    trace(&sandbox, &["true"]);
    assert_eq!(run_directories(&sandbox), [] as [PathBuf; 0]);
}

#[test]
fn a_stopped_cltop_holds_nothing_up_and_then_has_exact_totals() {
    let sandbox = Sandbox::new();
    let mut running = command(&sandbox, &[&program("endings"), "wait", FLOOD]).start();
    let pid = waiting_program(&running);
    running.signal(Signal::SIGSTOP);
    sandbox.write("go", "");
    wait_until("the program to end", || !is_alive(pid));
    running.signal(Signal::SIGCONT);

    let traced = Trace::of(&sandbox, running.finish().success());
    assert_eq!(traced.launches(), [200_010]);
    let keys = ["buffers_created", "live_bytes", "peak_bytes", "memory_incomplete"];
    assert_eq!(fields(traced.process(), &keys), json!([400_001, 0, 24, true]));
    assert!(number(&traced.snapshot["dropped_records"]) > 0);
    assert_contains(&traced.stderr, "records were lost");
}

#[test]
fn a_program_that_scribbles_on_the_shared_memory_harms_neither() {
    let sandbox = Sandbox::new();
    for seed in ["1", "2", "3"] {
        let traced = trace(&sandbox, &[&program("commands"), "scribble", seed]);
        assert_eq!(traced.stdout, "counted 1000\n");
        assert_contains(&traced.stderr, "wrote over the tracer's memory");
    }
}

#[test]
fn it_needs_no_home_and_takes_any_path() {
    let mut sandbox = Sandbox::new();
    let odd = sandbox.install(program("commands"), "a b:c/the program");
    sandbox.set_env("TMPDIR", odd.parent().unwrap());
    for variable in ["HOME", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME"] {
        sandbox.remove_env(variable);
    }
    // cltop falls back to `/tmp`, so it gets a private one.
    let setup = mount_over("/tmp", "size=1g");
    let mut cltop = sandbox.isolated(&setup, sandbox.install(CLTOP, "cltop"));
    cltop.args(["run", "-o", SNAPSHOT, odd.to_str().unwrap(), "launch", "10"]);
    let traced = Trace::of(&sandbox, cltop.run().success());
    assert_eq!((traced.launches(), traced.problems()), (vec![10], "[]".to_owned()));
}

#[test]
fn a_full_or_noexec_temporary_directory_and_a_full_dev_shm_do_not_matter() {
    let sandbox = Sandbox::new();
    let full_shm = mount_over("/dev/shm", "size=4k") + "; head -c 4096 /dev/zero >/dev/shm/full";
    let cltop = sandbox.install(CLTOP, "cltop");
    sandbox.install(program("commands"), "commands");
    for options in ["noexec", "size=64k"] {
        let setup = format!("{full_shm}; mount -t tmpfs -o {options} none \"$TMPDIR\"");
        let mut cltop = sandbox.isolated(&setup, &cltop);
        cltop.args(["run", "-o", SNAPSHOT, "./commands", "launch", "10"]);
        assert_eq!(Trace::of(&sandbox, cltop.run().success()).launches(), [10], "{options}");
    }
}

#[test]
fn with_no_place_for_the_tracer_the_program_is_not_started() {
    let sandbox = Sandbox::new();
    // cltop itself may be below one of these, so it gets an executable mount of its own.
    let setup = r#"for place in /tmp /var/tmp /dev/shm "$PWD"; do
            mount --bind "$place" "$place"; mount -o remount,bind,noexec "$place"
        done
        mount --bind "$1" "$1"; mount -o remount,bind,exec "$1""#;
    let refused =
        sandbox.isolated(setup, CLTOP).args(["run", "echo", "started"]).run().exits_with(1);
    assert_contains(&refused.stderr, "name one in TMPDIR");
    assert_contains(&refused.stderr, "/var/tmp: it is mounted noexec");
    assert_eq!(refused.stdout, "");
}
