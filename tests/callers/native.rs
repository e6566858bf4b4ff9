//! The callers of launches and waits, their panel, and their export.

use serde_json::{Value, json};

use crate::support::{Finished, Run, Sandbox, assert_contains, compile};
use crate::{line, list, trace, waits_at};

fn run(sandbox: &Sandbox, options: &[&str], steps: &str) -> (Finished, Value) {
    let program = compile::program("callers/programs/lines.c", &["-g", "-O1", "-lOpenCL"]);
    trace(sandbox, options, &program, &[steps])
}

fn at(comment: &str) -> u64 {
    line("lines.c", comment)
}

fn callers(snapshot: &Value) -> Vec<[u64; 2]> {
    let brief = |it: &Value| [&it["site"]["line"], &it["launches"]].map(|it| it.as_u64().unwrap());
    list(&snapshot["kernels"][0]["callers"]).iter().map(brief).collect()
}

fn waiting_ns<'a>(waits: impl IntoIterator<Item = &'a Value>) -> u64 {
    waits.into_iter().map(|wait| wait["waiting_ns"].as_u64().unwrap()).sum()
}

fn all_waits(snapshot: &Value) -> impl Iterator<Item = &Value> {
    list(&snapshot["stacks"]).iter().flat_map(|stack| list(&stack["waits"]))
}

#[test]
fn exact_callers_are_counted_in_full_and_add_up_over_files() {
    let sandbox = Sandbox::new();
    let (_, snapshot) = run(&sandbox, &["--exact"], "200");
    assert_eq!(callers(&snapshot), [[at("// often"), 600], [at("// seldom"), 200]]);
    assert_eq!(
        waiting_ns(all_waits(&snapshot)),
        snapshot["processes"][0]["host_time"]["waiting_ns"]
    );
    assert!(all_waits(&snapshot).all(|wait| wait["is_estimate"] == json!(false)));

    std::fs::rename(sandbox.path("run.json"), sandbox.path("first.json")).unwrap();
    run(&sandbox, &["--exact"], "50");
    let merged = sandbox.run(&["export", "first.json", "run.json", "--format", "json"]).success();
    assert_eq!(callers(&merged.json()), [[at("// often"), 750], [at("// seldom"), 250]]);
}

#[test]
fn sampled_callers_add_up_to_the_exact_totals() {
    let (_, snapshot) = run(&Sandbox::new(), &[], "8000");
    let [[first, often], [second, seldom]] = callers(&snapshot)[..] else { panic!("two lines") };
    assert_eq!((first, second, often + seldom), (at("// often"), at("// seldom"), 32_000));
    let total = snapshot["processes"][0]["host_time"]["waiting_ns"].as_u64().unwrap();
    let lines =
        ["// first wait", "// second wait"].map(|it| waiting_ns(waits_at(&snapshot, at(it))));
    // The sample's total is off by one period at most, and no period is longer than 20 ms.
    assert!(lines.iter().all(|&ns| ns > 0));
    assert!(waiting_ns(all_waits(&snapshot)).abs_diff(total) <= 20_000_000, "{lines:?} of {total}");
}

#[test]
fn the_first_thousands_of_commands_are_counted_by_line_although_few_are_timed() {
    let (_, snapshot) = run(&Sandbox::new(), &[], "450");
    assert_eq!(callers(&snapshot), [[at("// often"), 1350], [at("// seldom"), 450]]);
    assert!(snapshot["processes"][0]["evidence"]["stacks_ns"].as_u64() > Some(0));
}

#[test]
fn deep_recursion_does_not_cost_a_stack_its_outer_frames() {
    let program = compile::program("callers/programs/recursion.c", &["-g", "-O0", "-lOpenCL"]);
    let (_, snapshot) = trace(&Sandbox::new(), &[], &program, &["3", "100", "200", "100", "5000"]);
    let site = line("recursion.c", "// allocates");
    let stacks = list(&snapshot["stacks"]).iter().filter(|stack| stack["site"]["line"] == site);
    let brief = |stack: &Value| {
        let count =
            |name| list(&stack["frames"]).iter().filter(|it| it["function"] == name).count();
        (count("descend"), count("main"), stack["account"]["created"]["count"].as_u64().unwrap())
    };
    assert_eq!(Vec::from_iter(stacks.map(brief)), [(4, 1, 1), (2, 1, 3), (2, 0, 1)]);
}

#[test]
fn frames_of_varying_size_do_not_pass_for_an_earlier_stack() {
    let program = compile::program("callers/programs/varying_frames.c", &["-g", "-O0", "-lOpenCL"]);
    let (_, snapshot) = trace(&Sandbox::new(), &[], &program, &[]);
    let caller = |buffer: &Value| {
        let stack = list(&snapshot["stacks"]).iter().find(|stack| stack["id"] == buffer["stack"]);
        let frame = list(&stack.unwrap()["frames"]).iter().find(|it| it["function"] == "outer");
        frame.unwrap()["line"].as_u64().unwrap()
    };
    let lines = ["// small", "// large"].map(|comment| line("varying_frames.c", comment));
    assert_eq!(Vec::from_iter(list(&snapshot["buffers"]).iter().map(caller)), lines.repeat(2));
}

#[test]
fn a_flame_graph_tool_reads_the_folded_stacks() {
    let sandbox = Sandbox::new();
    let (_, snapshot) = run(&sandbox, &["--exact"], "50");
    sandbox.run(&["export", "run.json", "--format", "folded", "-o", "run.folded"]).success();
    let (steps, relaxes, often) = (at("// steps"), at("// relaxes"), at("// often"));
    let stack = format!("main (lines.c:{steps});step (lines.c:{relaxes});relax (lines.c:{often})");
    assert_contains(&sandbox.read("run.folded"), &format!(";{stack};spin [kernel] "));

    let tool = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
    let mut command = sandbox.command("perl");
    command.arg(tool).args(["--countname=ns", "--minwidth=0", "run.folded"]);
    let graph = command.run().success();
    assert_eq!(graph.stderr, "");
    let device_ns = snapshot["kernels"][0]["total_ns"].as_u64().unwrap();
    for (tower, ns) in [("device", device_ns), ("waiting", waiting_ns(all_waits(&snapshot)))] {
        assert_contains(&graph.stdout.replace(',', ""), &format!("<title>{tower} time ({ns} ns"));
    }
}

#[test]
fn the_panel_folds_inverts_filters_and_shows_whole_stacks() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["--exact"], "50");
    let mut terminal = sandbox.terminal(&["view", "run.json"], 120, 30);
    terminal.wait_for("Callers");
    terminal.send("9");
    let (main, relax) = (at("// steps"), format!("relax (lines.c:{})", at("// often")));
    let text = terminal.wait_for(&relax);
    assert_contains(&text, &format!("▾ main (lines.c:{main})"));
    assert!(!text.contains("_start"));
    assert_contains(&text, "clBuildProgram [build]");
    terminal.send("w");
    terminal.wait_for("▾ _start");
    // The filter puts the loop first, whatever the build took.
    terminal.send("w/spin\rg\r");
    terminal.wait_for(&format!("▸ main (lines.c:{main})"));
    terminal.wait_for_absence(&relax);
    terminal.send("\x1b");
    terminal.wait_for("clBuildProgram");
    terminal.send("v");
    terminal.wait_for("v top-down");
    // On a busy machine, the line's first launch counts as a build, and is named before its kernel.
    terminal.wait_for(&format!("▸ {relax}  "));
    terminal.send("/relax\r");
    terminal.wait_for(&format!("▾ step (lines.c:{})", at("// relaxes")));
    terminal.wait_for_absence("clFinish");
}
