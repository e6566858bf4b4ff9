//! The loaders and namespaces that attaching works through.

use crate::job::{Job, steady};
use crate::launches;
use crate::support::{
    Driver, Run, Sandbox, assert_contains, children_of, compile, repository, venv,
};

fn assert_is_traced(sandbox: &Sandbox, job: Job) {
    let snapshot = job.sample(sandbox);
    assert!(launches(&snapshot) > 0);
    assert_eq!(snapshot["processes"][0]["pid"], job.pid);
    job.finish();
}

#[test]
fn through_nvidia_s_loader_and_among_several_drivers() {
    let mut sandbox = Sandbox::with_drivers(&[Driver::Pocl, Driver::Oclgrind, Driver::Rusticl]);
    assert_is_traced(&sandbox, Job::start(&sandbox, "launch"));
    sandbox.use_nvidias_loader();
    assert_is_traced(&sandbox, Job::start(&sandbox, "launch"));
}

#[test]
fn a_table_that_a_loader_keeps_has_that_loader_s_slots_and_not_the_driver_s() {
    let (sandbox, source) = (Sandbox::new(), "attach/programs/loader_s_table.c");
    let driver = compile::library(source, "driver.so", &["-DDRIVER", "-Wl,-Bsymbolic-functions"]);
    for (version, changed) in [("300", "changed: 1 0"), ("310", "changed: 1 1")] {
        let flags = [&format!("-DLOADER_VERSION={version}"), "-rdynamic", driver.to_str().unwrap()];
        let mut job = Job::of(&mut sandbox.command(compile::program(source, &flags)));
        let _cltop = job.attach(&sandbox, &[]);
        assert_contains(&job.ask("compare"), changed);
        job.finish();
    }
}

#[test]
fn where_code_cannot_be_written_through_proc() {
    let rule = compile::library("attach/programs/unforced_writes.c", "unforced_writes.so", &[]);
    let sandbox = Sandbox::new();
    let job = Job::start(&sandbox, "idle");
    job.attach_command(&sandbox, &["--duration", "0.01"]).env("LD_PRELOAD", rule).run().success();
    job.finish();
}

#[test]
fn in_python_with_its_bundled_loader() {
    let (sandbox, script) = (Sandbox::new(), repository("tests/attach/programs/steady.py"));
    assert_is_traced(&sandbox, Job::of(sandbox.command(venv().join("bin/python")).arg(script)));
}

#[test]
fn in_namespaces_that_share_no_temporary_file_or_lack_proc() {
    let sandbox = Sandbox::new();
    for mounts in
        ["mount -t proc none /proc; mount -t tmpfs -o ro none tmp", "mount -t tmpfs none /proc"]
    {
        let mut command = sandbox.isolated("", "unshare");
        command.args(["--pid", "--fork", "sh", "-ec", &format!("{mounts}; exec \"$0\" launch")]);
        let mut job = Job::of(command.arg(steady()));
        job.pid = children_of(job.pid)[0];
        assert_is_traced(&sandbox, job);
    }
}
