//! Each refusal names its cause, and leaves the program running.

use crate::job::{self, Job, steady};
use crate::launches;
use crate::support::{Run, Sandbox, Signal, assert_contains, children_of, wait_until};

#[track_caller]
fn assert_refused(sandbox: &Sandbox, pid: u32, words: &str) {
    let refusal = sandbox.run(&["attach", &pid.to_string(), "--duration", "1"]).exits_with(1);
    assert_contains(&refusal.stderr, &format!("cltop: cannot attach to {pid}: "));
    assert_contains(&refusal.stderr, words);
}

#[test]
fn a_process_that_is_missing_or_does_not_use_opencl() {
    let sandbox = Sandbox::new();
    assert_refused(&sandbox, i32::MAX as u32, "no such process");
    let allow_tracing =
        "import ctypes; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)";
    let script = format!("{allow_tracing}; print('ready', flush=True); input()");
    let plain = Job::of(sandbox.command("python3").args(["-c", &script]));
    assert_refused(&sandbox, plain.pid, "no OpenCL loaded");
    let unstarted = Job::start(&sandbox, "unstarted");
    assert_refused(&sandbox, unstarted.pid, "has loaded no driver");
    assert!(!unstarted.maps().contains("pocl"));
}

#[test]
fn a_process_that_is_stopped_debugged_or_already_traced() {
    let sandbox = Sandbox::new();
    let job = Job::start(&sandbox, "idle");
    let mut first = job.attach(&sandbox, &[]);
    assert_refused(&sandbox, job.pid, "another cltop is attached");
    first.signal(Signal::SIGINT);
    first.finish().success();

    job.running.signal(Signal::SIGSTOP);
    let status = || std::fs::read_to_string(format!("/proc/{}/status", job.pid)).unwrap();
    wait_until("the stop", || status().contains("(stopped)"));
    assert_refused(&sandbox, job.pid, "kill -CONT");
    job.running.signal(Signal::SIGCONT);

    // A debugger lets go when its thread ends.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: this request takes no pointer.
            assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, job.pid, 0usize, 0usize) }, 0);
            assert_refused(&sandbox, job.pid, "a debugger is already attached");
        });
    });
    job.finish();

    let run = Job::of(sandbox.cltop(&["run", "--no-tui"]).arg(steady()).arg("idle"));
    let is_program =
        |pid: &u32| std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it == steady());
    let program = children_of(run.pid).into_iter().find(is_program).unwrap();
    assert_refused(&sandbox, program, "`cltop run` already traces it");
    run.finish();
}

#[test]
fn a_seccomp_filter_that_would_kill_the_program() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "launch");
    job.ask("forbid reboot");
    // Only a privileged cltop that is under no filter itself may read another's.
    let harmless = job.attach_command(&sandbox, &["--duration", "0.3"]).run();
    job.ask("forbid memfd_create");
    if harmless.status.success() {
        assert!(launches(&sandbox.read_json("attached.json")) > 0);
        assert_refused(&sandbox, job.pid, "seccomp filter forbids memfd_create");
    } else {
        assert_contains(&harmless.stderr, "so that it can check the filter");
        assert_refused(&sandbox, job.pid, "it has a seccomp filter");
    }
    job.finish();
}

#[test]
fn a_seccomp_filter_on_one_thread() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "idle");
    job.ask("forbid openat here");
    assert_refused(&sandbox, job.pid, "different seccomp filters");
    job.finish();
}

#[test]
fn a_program_whose_main_thread_has_ended() {
    let sandbox = Sandbox::new();
    let mut job = Job::start(&sandbox, "threads");
    job.tell("end main thread");
    let status = || std::fs::read_to_string(format!("/proc/{}/status", job.pid)).unwrap();
    wait_until("the main thread's end", || status().contains("(zombie)"));
    assert_refused(&sandbox, job.pid, "its main thread has ended");
}

#[test]
fn a_program_that_comes_to_no_safe_point_is_let_go() {
    let sandbox = job::without_driver_threads();
    let mut job = Job::start(&sandbox, "idle");
    job.tell("wait in a handler");
    job.wait_for_line("in a handler", 0);
    assert_refused(&sandbox, job.pid, "safe point");
    assert!(!job.maps().contains("cltop-attached"));
    job.ask("launch 1000");
    job.finish();
}

#[test]
fn a_request_that_the_kernel_never_answers() {
    let sandbox = Sandbox::new();
    let job = Job::start(&sandbox, "idle");
    // The thread is stopped by then.
    assert_contains(&job.attach_with_mishap(&sandbox, "hang", 3).exits_with(1).stderr, "stuck");
    job.finish();
}

#[test]
fn another_user_s_process() {
    let sandbox = Sandbox::new();
    let cltop = sandbox.install(crate::support::CLTOP, "cltop");
    let script =
        "chmod 755 .; sleep 100 & setpriv --reuid=1 --regid=1 --clear-groups \"$0\" attach $!";
    let refusal = sandbox.isolated("", "sh").args(["-c", script]).arg(cltop).run().exits_with(1);
    assert_contains(&refusal.stderr, "belongs to another user (root). Run cltop as that user");
}
