//! The example of docs/guide.md.

use crate::support::{Sandbox, assert_contains};
use crate::{compile_with, findings, rules_of, trace};

#[test]
fn the_mended_example_gives_the_same_answer_and_no_finding() {
    let sandbox = Sandbox::new();
    let run = |source| trace(&sandbox, &compile_with(&sandbox, "cc", source, &["-g"]), &[]);
    let (slow, before) = run("examples/springs.c");
    assert_eq!(rules_of(&before), ["launch-bound", "leak", "tiny-transfers"], "{}", slow.stderr);
    let guide = include_str!("../../docs/guide.md");
    for leak in findings(&before, "leak") {
        assert_contains(guide, leak["message"].as_str().unwrap());
    }

    let (mended, after) = run("examples/springs_mended.c");
    assert!(rules_of(&after).is_empty(), "{}", mended.stderr);
    assert_contains(guide, &mended.stdout);
    assert_eq!(slow.success().stdout, mended.success().stdout);
}
