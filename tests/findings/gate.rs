//! `--fail-on`, and findings in files.

use crate::cases;
use crate::support::{Finished, Run, Sandbox, assert_contains, compile};

fn gate(rules: &str, case: &str) -> Finished {
    Sandbox::new().cltop(&["run", "--fail-on", rules, "--"]).arg(cases()).arg(case).run()
}

#[test]
fn only_the_named_rules_trip_it() {
    let tripped = gate("api-error,Leak", "leak").exits_with(3);
    assert!(tripped.stderr.ends_with("cltop: --fail-on tripped by leak\n"), "{}", tripped.stderr);
    assert_contains(&gate("api-error,regrow", "leak").success().stderr, "never released");
    gate("leak,api-error", "tidy").success();
}

fn gate_after_a_loss(rules: &str, case: &str) -> Finished {
    let program = compile::program("findings/programs/overflow.c", &["-lOpenCL"]);
    let finished =
        Sandbox::new().cltop(&["run", "--fail-on", rules, "--"]).arg(program).arg(case).run();
    assert_contains(&finished.stderr, "records were lost");
    finished
}

#[test]
fn failed_calls_and_builds_trip_it_although_their_records_were_lost() {
    let stderr = gate_after_a_loss("api-error,zero-size", "failures").exits_with(3).stderr;
    assert_contains(&stderr, "clEnqueueReadBuffer failed with CL_INVALID_VALUE");
    assert_contains(&stderr, "clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE");
}

#[test]
fn it_fails_if_a_loss_may_hide_a_named_rules_finding() {
    let stderr = gate_after_a_loss("api-error,leak,unused-buffer", "").exits_with(1).stderr;
    let reasons: Vec<_> = stderr.lines().filter(|line| line.contains("--fail-on")).collect();
    let [reason] = reasons[..] else { panic!("{stderr}") };
    assert_contains(reason, "cannot check unused-buffer: overflow (");
    assert_contains(reason, ") lost ");
}

#[test]
fn it_fails_if_the_tracer_was_kept_out() {
    let run = |script| {
        Sandbox::new()
            .cltop(&["run", "--fail-on=leak", "--", "sh", "-c", script])
            .arg(cases())
            .run()
    };
    for script in ["ulimit -f 4000; \"$0\" leak", "\"$0\" api_error; ulimit -f 4000; \"$0\" leak"] {
        let stderr = run(script).exits_with(1).stderr;
        assert_contains(stderr.lines().last().unwrap(), "cannot check leak: ");
    }
}

#[test]
fn the_programs_failure_wins() {
    assert_contains(&gate("leak", "leak_and_fail").exits_with(7).stderr, "never released");
}

#[test]
fn a_misspelt_rule_is_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    for rules in ["leak,api_error", ""] {
        let refused = sandbox.run(&["run", "--fail-on", rules, "--", "touch", "ran"]).exits_with(2);
        assert_contains(&refused.stderr, "api-error");
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn any_process_of_a_script_trips_it() {
    let script = r#""$0" tidy; "$0" leak; "$0" tidy"#;
    let sandbox = Sandbox::new();
    let mut command = sandbox.cltop(&["run", "--fail-on", "leak", "--", "sh", "-c", script]);
    let stderr = command.arg(cases()).run().exits_with(3).stderr;
    assert_eq!(stderr.matches("\nleak in cases (").count(), 1, "{stderr}");
}

#[test]
fn merged_ranks_keep_their_findings() {
    let mut sandbox = Sandbox::new();
    for (rank, case) in [("0", "api_error"), ("1", "leak")] {
        sandbox.set_env("PMI_RANK", rank);
        sandbox.cltop(&["run", "-o", "%r.json", "--"]).arg(cases()).arg(case).run().success();
    }
    let export =
        |format| sandbox.run(&["export", "0.json", "1.json", "--format", format]).success();
    let text = export("text").stdout;
    for part in ["rank 0 on", "CL_INVALID_ARG_INDEX", "rank 1 on", "Called from main (cases.c:"] {
        assert_contains(text.split_once("FINDINGS").unwrap().1, part);
    }
    assert_contains(&export("csv").stdout, ",leak (allocations.h:");
}

#[test]
fn resetting_the_statistics_does_not_disarm_it() {
    let (sandbox, cases) = (Sandbox::new(), cases().display().to_string());
    let mut view =
        sandbox.terminal(&["run", "--fail-on=api-error", "--", &cases, "api_error"], 120, 40);
    view.wait_for("has ended");
    view.send("\x12q");
    assert_eq!(view.wait_for_exit().code(), Some(3));
}
