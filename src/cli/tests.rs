use clap::Parser;

use super::Cli;

/// Every command, flag and named value of release 0.1.
const RELEASED: &[&str] = &[
    "",
    "-d gpu --no-bench --theme light --baseline old.json",
    "--device 1:0",
    "devices",
    "devices 1:0 --search memory --json",
    "bench -d cpu --quick --only launch,transfer,alloc,memory,compute --json -o out.json",
    "bench --device cpu --output out.json --explain --sizes --trailing-empty-kernel auto",
    "bench --trailing-empty-kernel on",
    "bench --trailing-empty-kernel OFF",
    "run ./sim --its-own-flag",
    "run --no-tui --exact -o out.json --trace out.trace.json -- ./sim",
    "run --output out.json --theme dark --baseline old.json -- ./sim",
    "run --fail-on leak,unused-buffer,regrow,zero-size,unbuilt-program,api-error,rebuild ./sim",
    "run --fail-on launch-bound,transfer-bound,host-bound,tiny-transfers,pageable-transfers ./sim",
    "run --fail-on trailing-kernel,bad-timestamps,NOT-ATTACHED ./sim",
    "view one.json two.json --theme mono --baseline old.json",
    "export one.json two.json --format json -o out.json",
    "export one.json --format CSV --output out.csv",
    "export one.json --format trace",
    "export one.json --format hlog",
    "export one.json --format text",
    "diff old.json new.json --fail-above 5 --drift 1.5 --json",
    "serve",
    "serve --listen :9847 --bench",
    "doctor",
    "completions bash",
    "man",
    "schema",
];

#[test]
fn the_command_lines_of_release_0_1_still_parse() {
    for line in RELEASED {
        let parsed = Cli::try_parse_from(["cltop"].into_iter().chain(line.split_whitespace()));
        assert_eq!(parsed.err().map(|error| error.to_string()), None, "{line}");
    }
}
