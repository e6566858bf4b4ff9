//! Kernels that have one name and differ in their code.

use crate::support::{Sandbox, assert_contains};
use crate::{EDIT, USE_EDIT, capture, marks, run, with_edit, write_edit};

const TWO: [&str; 3] = ["variants", "-DFACTOR=2", "-DFACTOR=3"];

#[test]
fn replay_s_file_goes_only_to_the_code_that_it_was_written_from() {
    // A cached binary is given no options, so they come from the file too.
    for how in ["variants", "cached"] {
        let sandbox = Sandbox::new();
        capture(&sandbox, "mark #2", &[how, "-DFACTOR=2", "-DFACTOR=3"]);
        write_edit(&sandbox, "edit.cl");
        let changed = run(&sandbox, USE_EDIT, &[how, "-DFACTOR=2", "-DFACTOR=3"]).success();
        assert_eq!(changed.stdout, "mark 10 2\nmark 16 2\n", "{how}");
        assert_contains(&changed.stderr, "1 launch of mark #2");
        assert_contains(&changed.stderr, "mark: the file was written from other code");
        let absent = run(&sandbox, USE_EDIT, &[how, "-DFACTOR=2"]).exits_with(1);
        assert_eq!(absent.stdout, "mark 10 2\n");
        assert_contains(&absent.stderr, "edit.cl was written from other code or options");
    }
}

#[test]
fn a_binary_of_unknown_origin_gets_the_edit_with_a_caution() {
    let sandbox = Sandbox::new();
    run(&sandbox, &[], &["cached", "-DFACTOR=2"]).success();
    capture(&sandbox, "mark", &["variants", "-DFACTOR=2"]);
    write_edit(&sandbox, "edit.cl");
    let changed = run(&sandbox, USE_EDIT, &["cached", "-DFACTOR=2"]).success();
    assert_eq!(changed.stdout, "mark 11 2\n");
    assert_contains(&changed.stderr, "cannot confirm");
}

#[test]
fn any_other_file_must_say_which_variants_it_is_for() {
    let sandbox = with_edit(EDIT);
    let printed = |kernel: &str, status| {
        run(&sandbox, &["--source", &format!("{kernel}=edit.cl")], &TWO).exits_with(status).stdout
    };
    assert_eq!(printed("mark", 1), "mark 11 2\nmark 15 2\n");
    assert_eq!(printed("mark #2", 0), "mark 10 2\nmark 16 2\n");
    assert_eq!(printed("mark*", 0), "mark 11 2\nmark 16 2\n");
    let script = "\"$0\" variants -DFACTOR=2; \"$0\" variants -DFACTOR=3";
    let apart = sandbox.run(&[&["run"], USE_EDIT, &["--", "sh", "-c", script, &marks()]].concat());
    assert_contains(&apart.exits_with(1).stderr, "edit.cl went to mark, mark #2");
}

#[test]
fn numbers_follow_the_order_of_launches_and_never_choose_another_kernel() {
    let sandbox = with_edit(EDIT);
    let sizes = ["--local", "mark #1=3", "--local", "mark #2=4"];
    assert_eq!(run(&sandbox, &sizes, &["backwards"]).success().stdout, "mark 15 3\nmark 10 4\n");
    let refused = run(&sandbox, &["--source", "mark #2=edit.cl"], &["backwards"]).exits_with(1);
    assert_eq!(refused.stdout, "mark 15 2\nmark 10 2\n");
    assert_contains(&refused.stderr, "in another order");
}
