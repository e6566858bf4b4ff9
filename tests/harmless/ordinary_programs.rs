//! Things that ordinary programs do, each of which a tracer can turn into a crash or a hang.

use crate::support::{Driver, Run, Sandbox, assert_contains, compile};
use crate::trace::{SNAPSHOT, Trace, command, trace, trace_unchanged};

fn built(flags: &[&str]) -> String {
    let flags = [&["-lOpenCL", "-ldl"], flags].concat();
    compile::program("harmless/programs/ordinary.c", &flags).to_str().unwrap().to_owned()
}

#[track_caller]
fn unchanged(sandbox: &Sandbox, scenario: &[&str]) -> Trace {
    trace_unchanged(sandbox, &[&[built(&[]).as_str()], scenario].concat())
}

#[test]
fn a_thread_can_be_cancelled_while_it_waits() {
    for call in ["finish", "wait", "read"] {
        assert_eq!(unchanged(&Sandbox::new(), &["cancel", call]).stdout, "cancelled 1\n");
    }
}

#[test]
fn a_callback_can_throw_jump_or_end_its_thread_and_tracing_goes_on() {
    let program = compile::program("harmless/programs/unwinding.cpp", &["-lOpenCL", "-lstdc++"]);
    for (way, output, buffers) in [
        ("build", "caught build\nleft\n", 2),
        ("event", "caught event\nleft\n", 2),
        ("destructor", "caught destructor\nleft\n", 2),
        ("longjmp", "left\n", 2),
        ("pthread_exit", "left\n", 1),
    ] {
        let traced = trace_unchanged(&Sandbox::new(), &[program.to_str().unwrap(), way]);
        assert_eq!(traced.stdout, output);
        assert_eq!(traced.process()["live_buffers"], buffers, "{way}");
    }
}

#[test]
fn a_child_can_load_a_library_whenever_it_was_forked() {
    assert_eq!(trace(&Sandbox::new(), &[&built(&[]), "fork", "400"]).stdout, "all loaded\n");
}

#[test]
fn a_signal_handler_that_interrupts_the_tracer_can_exit_and_clean_up() {
    let script = "for i in 1 2 3 4 5 6; do \"$0\" exit-in-handler $((i % 2)) || exit; done";
    let traced = trace(&Sandbox::new(), &["sh", "-c", script, &built(&[])]);
    assert_eq!(traced.list("processes").len(), 6);
}

#[test]
fn a_buffers_destructor_runs_without_another_call() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let traced = unchanged(&Sandbox::with_drivers(&[driver]), &["destructor"]);
        assert_eq!(traced.stdout, "destroyed\n");
    }
}

#[test]
fn a_callback_sees_no_sign_of_timing_in_an_event_that_was_released() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        let traced = unchanged(&Sandbox::with_drivers(&[driver]), &["release-before-callback"]);
        assert_contains(&traced.stdout, "own queue 1, timestamp ");
    }
}

#[test]
fn an_enqueue_does_not_wait_for_an_event_that_rusticl_has_locked() {
    let traced = unchanged(&Sandbox::with_drivers(&[Driver::Rusticl]), &["busy-event"]);
    assert_eq!(traced.stdout, "counted 3\n");
}

#[test]
fn nothing_is_asked_that_would_flush_on_amds_and_intels_drivers() {
    let mut sandbox = Sandbox::new();
    let layer = compile::library("harmless/programs/flushing_layer.c", "flushing.so", &[]);
    sandbox.set_env("OPENCL_LAYERS", layer);
    // The program's own query and callback show that the layer would notice the tracer's.
    for (mode, own_queries) in [("--", "0"), ("--exact", "0"), ("--", "2")] {
        let traced = trace(&sandbox, &[mode, &built(&[]), "unfinished", own_queries]);
        assert_eq!(traced.stdout, format!("counted 200\n{own_queries} flushes\n"));
        assert_contains(
            &sandbox.run(&["export", SNAPSHOT, "--format=text"]).success().stdout,
            "forcing profiling",
        );
    }
}

#[test]
fn a_program_recovers_from_running_out_of_memory_and_the_loss_is_counted() {
    let traced = unchanged(&Sandbox::new(), &["out-of-memory", "16"]);
    assert_eq!(traced.stdout, "recovered\n");
    assert_eq!(traced.process()["memory_incomplete"], true);
}

#[test]
fn thread_sanitizer_reports_the_programs_races_and_no_others() {
    let (sandbox, program) = (Sandbox::new(), built(&["-fsanitize=thread"]));
    // It cannot place its own memory among widely randomised addresses.
    let run = |races| command(&sandbox, &["setarch", "-R", &program, "allocate", races]).run();
    assert_eq!(Trace::of(&sandbox, run("0").success()).process()["buffers_created"], 801);
    assert_contains(&run("1").exits_with(66).stderr, "global 'unguarded'");
}

#[test]
fn a_command_buffer_shows_no_profiling() {
    let traced = unchanged(&Sandbox::new(), &["command-buffer"]);
    assert_contains(&traced.stdout, "timestamp -7\n");
    assert_eq!(traced.kernel("count")["timed"], 2);
}

#[test]
fn many_threads_with_small_stacks_leave_no_call_in_flight() {
    let sandbox = Sandbox::new();
    let finished = command(&sandbox, &[&built(&[]), "threads"]).run().exits_with(134);
    let traced = Trace::of(&sandbox, finished);
    assert_eq!((traced.launches(), &*traced.stdout), (vec![1500], "counted 1500\n"));
    assert_eq!(traced.process()["last_calls"].to_string(), "[]");
}
