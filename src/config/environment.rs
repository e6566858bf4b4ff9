//! The terminal's capabilities, according to environment variables.

use super::ColorDepth;

/// An empty variable counts as unset, as POSIX and the `NO_COLOR` convention both say.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// Whether the locale's character set is UTF-8.
pub fn unicode_locale() -> bool {
    unicode_locale_in(variable)
}

pub(super) fn color_depth() -> ColorDepth {
    color_depth_in(variable)
}

fn unicode_locale_in(variable: impl Fn(&str) -> Option<String>) -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    locale.is_some_and(|locale| locale.to_lowercase().replace('-', "").contains("utf8"))
}

fn color_depth_in(variable: impl Fn(&str) -> Option<String>) -> ColorDepth {
    let lower = |name| variable(name).unwrap_or_default().to_lowercase();
    let term = lower("TERM");
    let term_has = |parts: &[&str]| parts.iter().any(|part| term.contains(part));
    if variable("NO_COLOR").is_some()
        || matches!(term.as_str(), "dumb" | "vt100" | "vt102" | "vt220")
        || term.ends_with("-mono")
    {
        ColorDepth::None
    } else if matches!(lower("COLORTERM").as_str(), "truecolor" | "24bit")
        // ssh passes TERM on, and not COLORTERM.
        || term_has(&["direct", "truecolor", "kitty", "alacritty", "ghostty", "wezterm", "foot"])
    {
        ColorDepth::TrueColor
    } else if term_has(&["256color"]) {
        ColorDepth::Ansi256
    } else {
        ColorDepth::Ansi16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(assignments: &str) -> impl Fn(&str) -> Option<String> {
        move |name| {
            let mut pairs = assignments.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|&(key, _)| key == name).map(|(_, value)| value.to_owned())
        }
    }

    #[test]
    fn the_most_specific_locale_variable_decides() {
        for (assignments, expected) in [
            ("LANG=de_DE.UTF-8", true),
            ("LANG=C LC_CTYPE=en_GB.utf8", true),
            ("LANG=C.UTF-8 LC_ALL=C", false),
            ("LANG=de_DE.ISO-8859-1", false),
            ("", false),
        ] {
            assert_eq!(unicode_locale_in(environment(assignments)), expected, "{assignments}");
        }
    }

    #[test]
    fn colour_depth_follows_the_terminal() {
        for (assignments, expected) in [
            ("TERM=xterm-256color COLORTERM=truecolor", ColorDepth::TrueColor),
            ("TERM=xterm-kitty", ColorDepth::TrueColor),
            ("TERM=tmux-256color", ColorDepth::Ansi256),
            ("TERM=linux", ColorDepth::Ansi16),
            ("", ColorDepth::Ansi16),
            ("TERM=vt100", ColorDepth::None),
            ("COLORTERM=truecolor NO_COLOR=1", ColorDepth::None),
        ] {
            assert_eq!(color_depth_in(environment(assignments)), expected, "{assignments}");
        }
    }
}
