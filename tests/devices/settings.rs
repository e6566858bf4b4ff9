//! Mistakes in the user's settings.

use crate::support::{Sandbox, assert_contains};

#[test]
fn a_typo_gets_its_place_and_the_nearest_name() {
    for (file, contents, args, status, message) in [
        ("config.toml", "\nthme = 'dark'", &[][..], 1, r#"config.toml:2: unknown key "thme"; did"#),
        ("themes/a.toml", "[border]\nnormal = 'blu'", &["--theme", "a"], 1, r#"mean "blue"?"#),
        ("config.toml", "", &["--theme", "ligt"], 2, r#"did you mean "light"?"#),
    ] {
        let sandbox = Sandbox::with_drivers(&[]);
        sandbox.write(format!("config/cltop/{file}"), contents);
        let mut terminal = sandbox.terminal(args, 200, 24);
        assert_eq!(terminal.wait_for_exit().code(), Some(status));
        assert_contains(&terminal.text(), message);
        terminal.assert_restored();
    }
}
