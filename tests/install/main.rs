//! Each way of installing cltop gives one that works away from its sources.

#[path = "../support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use support::{CLTOP, Run, Sandbox, Terminal, assert_contains, cache, compile, repository};

const LONGEST_BUILD: Duration = Duration::from_secs(3600);

#[track_caller]
fn assert_works(cltop: &Path) {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::spawn(sandbox.command(cltop), 160, 40);
    terminal.wait_for("Portable Comput");
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());

    let mut run = sandbox.command(cltop);
    run.args(["run", "-o", "run.json", "--"])
        .arg(compile::program("faults/load.c", &["-O2", "-lOpenCL"]));
    run.arg("launches=25").run().success();
    assert_eq!(sandbox.read_json("run.json")["kernels"][0]["launches"], 25);
}

/// One target directory serves every run, so the dependencies are built once.
fn cargo(directory: &Path, args: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(directory).args(args).arg("--locked");
    cargo.env("CARGO_TARGET_DIR", cache("install/target")).env("CARGO_INCREMENTAL", "0");
    cargo
}

/// Installs below `root`, and then removes what the binary was linked from.
fn install(root: &Path, source: &[&str]) -> PathBuf {
    let turn = File::create(cache("install").join("lock")).unwrap();
    turn.lock().unwrap();
    let mut install = cargo(root, &["install", "--debug", "--root", "."]);
    install.args(source).run_within(LONGEST_BUILD).success();
    cargo(&repository(""), &["clean", "--package", "cltop"]).run().success();
    root.join("bin/cltop")
}

#[test]
fn from_a_git_url() {
    // A repository of its own holds the working tree as it is, whatever state the checkout's is in.
    // Its path stays the same, since cargo keeps a copy for each URL.
    let origin = cache("install/cltop.git");
    fs::remove_dir_all(&origin).unwrap();
    let sandbox = Sandbox::with_drivers(&[]);
    sandbox.command("git").args(["init", "--bare"]).arg(&origin).run().success();
    for args in [&["add", "--all"][..], &["commit", "--message=Test"]] {
        let mut git = sandbox.command("git");
        git.current_dir(repository("")).env("GIT_DIR", &origin).env("GIT_WORK_TREE", ".");
        git.args(["-c", "user.name=test", "-c", "user.email="]).args(args).run().success();
    }
    assert_works(&install(sandbox.root(), &["--git", &format!("file://{}", origin.display())]));
}

#[test]
fn from_the_unpacked_crate() {
    const NAME: &str = concat!("cltop-", env!("CARGO_PKG_VERSION"));
    let sandbox = Sandbox::with_drivers(&[]);
    let mut package = cargo(&repository(""), &["package", "--allow-dirty", "--no-verify"]);
    package.arg("--target-dir").arg(sandbox.path("target")).run_within(LONGEST_BUILD).success();
    sandbox.command("tar").args(["-xf", &format!("target/package/{NAME}.crate")]).run().success();
    for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        assert!(sandbox.path(NAME).join(file).exists(), "{file} is not in the crate");
    }
    let cltop = install(sandbox.root(), &["--path", NAME]);
    fs::remove_dir_all(sandbox.path(NAME)).unwrap();
    assert_works(&cltop);
}

#[test]
fn from_the_debian_package() {
    let sandbox = Sandbox::with_drivers(&[]);
    let mut build = Command::new(repository("scripts/deb"));
    let package = build.arg(CLTOP).arg(sandbox.root()).run_within(LONGEST_BUILD).success().stdout;
    let dpkg = |args: &[&str]| sandbox.command("dpkg-deb").args(args).run().success().stdout;
    let package = package.trim();

    assert_eq!(dpkg(&["--field", package, "Version"]).trim(), env!("CARGO_PKG_VERSION"));
    let depends = dpkg(&["--field", package, "Depends"]);
    assert!(depends.contains("libc6 (>= ") && depends.contains("libopencl1"), "{depends}");
    assert!(dpkg(&["--contents", package]).lines().all(|line| line.contains(" root/root ")));

    dpkg(&["--extract", package, "."]);
    let mut unzip = sandbox.command("zcat");
    let manual = unzip.arg("usr/share/man/man1/cltop.1.gz").run().success().stdout;
    assert_contains(&manual, "fail\\-on");
    for file in ["zsh/vendor-completions/_cltop", "fish/vendor_completions.d/cltop.fish"] {
        assert_contains(&sandbox.read(format!("usr/share/{file}")), "no-bench");
    }
    let complete = "source usr/share/bash-completion/completions/cltop
        COMP_WORDS=(cltop doc) COMP_CWORD=1; _cltop cltop doc cltop; echo ${COMPREPLY[*]}";
    assert_eq!(sandbox.command("bash").args(["-c", complete]).run().stdout, "doctor\n");
    assert_contains(&sandbox.read("usr/share/doc/cltop/copyright"), "\nratatui v");
    assert_works(&sandbox.path("usr/bin/cltop"));
}
