//! One file for each rank of a job, and merging them.

use crate::support::{CLTOP, Run, Sandbox, assert_contains};
use crate::{GPU_RUN, fixture, row, sim};

#[test]
fn four_mpi_ranks_merge_and_the_slowest_is_named() {
    let sandbox = Sandbox::new();
    let job = r#"exec "$0" 20 $((OMPI_COMM_WORLD_RANK == 2 ? 20000 : 10))"#;
    let mut mpirun = sandbox.command("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated", "-n", "4"]);
    mpirun.args([CLTOP, "run", "--exact", "-o", "run-%h-%r.json", "--", "sh", "-c", job, &sim()]);
    mpirun.run().success();

    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    let files = [0, 1, 2, 3].map(|rank| format!("run-{host}-{rank}.json"));
    let with_files = |args: &[&'static str]| -> Vec<&str> {
        args.iter().copied().chain(files.iter().map(String::as_str)).collect()
    };
    let merged = sandbox.run(&with_files(&["export", "--format=json"])).success().json();
    assert_eq!(merged["ranks"][0]["rank"], 2);
    let forces = row(&merged["kernels"], "name", "forces");
    assert_eq!(forces["launches"], 80);
    // Three quarters of the launches are short, so a mean of the ranks' medians would be long.
    let slow = sandbox.read_json(&files[2]);
    let slow = row(&slow["kernels"], "name", "forces");
    assert!(forces["p50_ns"].as_u64().unwrap() < slow["p50_ns"].as_u64().unwrap() / 4);
    assert_eq!(forces["max_ns"], slow["max_ns"]);

    let report = sandbox.run(&with_files(&["export", "--format=text"])).success();
    assert_contains(&report.stdout, "Slowest of 4: rank 2");
    assert!(!report.stdout.contains("launched no kernel"), "{}", report.stdout);
    sandbox.terminal(&with_files(&["view"]), 160, 45).wait_for("rank 2");
}

#[test]
fn slurm_gives_the_rank_too() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SLURM_PROCID", "17");
    sandbox.run(&["run", "-o", "run-%r.json", "--", &sim(), "1", "1"]).success();
    assert_eq!(sandbox.read_json("run-17.json")["processes"][0]["rank"], 17);
}

#[test]
fn the_same_run_is_not_counted_twice() {
    let (sandbox, file) = (Sandbox::with_drivers(&[]), fixture(GPU_RUN));
    let refused = sandbox.run(&["export", &file, &file, "--format=json"]).exits_with(2);
    assert_contains(&refused.stderr, "the same run");
}

#[test]
fn a_name_that_ranks_would_share_gets_a_warning() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PMI_RANK", "1");
    let warns = |name| sandbox.run(&["run", "-o", name, "--", "true"]).stderr.contains("put %r");
    assert_eq!(["job4812.json", "a-%r.json", "a-%p.json"].map(warns), [true, false, false]);
    sandbox.run(&["run", "-o=a.json", "--trace=./a.json", "--", "true"]).exits_with(2);
}

#[test]
fn a_shell_that_slurm_started_gets_the_live_view() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SLURM_PROCID", "0");
    let mut view = sandbox.terminal(&["run", "--", &sim(), "1", "1", "go"], 160, 40);
    view.wait_for("tracing rank 0: sim");
    sandbox.write("go", "");
    view.wait_for("has ended");
    view.send("q");
    assert!(view.wait_for_exit().success());
}
