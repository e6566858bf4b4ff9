//! The example of docs/guide.md.

use crate::support::{Sandbox, assert_contains};
use crate::{compile_with, findings, rules_of, trace};

#[test]
fn the_fixed_example_gives_the_same_answer_and_no_finding() {
    let sandbox = Sandbox::new();
    let run = |source| trace(&sandbox, &compile_with(&sandbox, "cc", source, &["-g"]), &[]);
    let (slow, before) = run("examples/springs.c");
    assert_eq!(rules_of(&before), ["leak", "tiny-transfers"], "{}", slow.stderr);
    let guide = include_str!("../../docs/guide.md");
    for leak in findings(&before, "leak") {
        assert_contains(guide, leak["message"].as_str().unwrap());
    }

    let (fixed, after) = run("examples/springs_fixed.c");
    assert!(rules_of(&after).is_empty(), "{}", fixed.stderr);
    assert_contains(guide, &fixed.stdout);
    assert_eq!(slow.success().stdout, fixed.success().stdout);
}
