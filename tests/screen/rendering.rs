//! Whole screens. After a deliberate change, run with `INSTA_UPDATE=always` and read the diff.

use crate::support::key::{DOWN, END, ENTER, HOME, RIGHT};
use crate::{screen_after, view, with_files};

fn tour(name: &str, files: &[&str], stops: &[(&str, &[&str])]) {
    let sandbox = with_files();
    for (columns, rows) in [(80, 24), (150, 40)] {
        let mut terminal = view(&sandbox, files, columns, rows);
        let visit = |(title, keys): &(&str, &[&str])| {
            format!("=== {title}\n{}\n", screen_after(&mut terminal, &keys.concat()))
        };
        let screens: String = stops.iter().map(visit).collect();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}-{columns}x{rows}"), screens);
        });
    }
}

#[test]
fn a_traced_program() {
    tour(
        "traced",
        &["sim.json"],
        &[
            ("overview", &[]),
            ("devices", &["2"]),
            ("a device", &[ENTER]),
            ("kernels", &["3"]),
            ("the end of a kernel", &[ENTER, END]),
            ("buffers", &["4"]),
            ("a call site", &[ENTER]),
            ("a buffer", &[RIGHT, ENTER]),
            ("timeline", &["5"]),
            ("the oldest transfer", &[DOWN, HOME]),
            ("a command", &[ENTER]),
            ("findings", &["7"]),
            ("export", &["e"]),
            ("help", &["?"]),
        ],
    );
}

#[test]
fn benchmarks() {
    tour(
        "bench",
        &["bench.json"],
        &[
            ("launch", &["6"]),
            ("a sweep", &["/write.pinned", ENTER]),
            ("its sizes", &[ENTER]),
            ("the roofline", &["6/\x15compute", ENTER]),
        ],
    );
}

#[test]
fn a_baseline() {
    tour(
        "baseline",
        &["sim.json", "--baseline", "before.json"],
        &[("kernels", &["3"]), ("a kernel", &[ENTER])],
    );
}

#[test]
fn merged_files() {
    tour("merged", &["before.json", "sim.json"], &[("overview", &[])]);
}
