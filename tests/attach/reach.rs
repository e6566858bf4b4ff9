//! The loaders and namespaces that attaching works through.

use crate::job::{Job, steady};
use crate::launches;
use crate::support::{Driver, Sandbox, children_of, repository, venv};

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
