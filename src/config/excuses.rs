//! The `[excuse]` section of `config.toml`: a list of places for each rule.

use super::ConfigError;
use super::document::{LocatedString, TomlEntry, unknown_name_message};
use crate::analysis::findings::{Excuses, Rule};

const MAX_PLACES: usize = 1024;

/// `settings` are the keys that belong outside the section.
pub(super) fn parse(section: &TomlEntry, settings: &[&str]) -> Result<Excuses, ConfigError> {
    let mut excuses = Vec::new();
    for entry in section.table()? {
        if settings.contains(&entry.key) {
            return Err(entry.error(format!("{} must come before [excuse]", entry.key)));
        }
        let rule = Rule::ALL.into_iter().find(|rule| rule.name().eq_ignore_ascii_case(entry.key));
        let unknown = || unknown_name_message("rule", entry.key, Rule::ALL.map(Rule::name));
        let rule = rule.ok_or_else(|| entry.error(unknown()))?;
        if !rule.has_places() {
            let name = rule.name();
            return Err(entry.error(format!(
                "{name} is about the whole run, so it has no place to excuse; leave it out of \
                 --fail-on"
            )));
        }
        for typed in entry.words(0..=MAX_PLACES)? {
            excuses.push((rule, place(typed)?));
        }
    }
    Ok(Excuses(excuses))
}

fn place(LocatedString { text, location }: LocatedString) -> Result<String, ConfigError> {
    // A C++ function's name may have a star, but only in a template's or an operator's name.
    let has_wildcard = text.contains('*') && !text.contains('<') && !text.contains("operator");
    match text.strip_prefix("./").unwrap_or(&text) {
        place if place.is_empty() || has_wildcard => Err(location.error(
            "a place is the whole name of a function, a file, a file:line or a kernel, without *",
        )),
        place => Ok(place.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Settings;

    fn excuses(lines: &str) -> Result<Excuses, String> {
        let settings = Settings::parse(Path::new("ci.toml"), &format!("[excuse]\n{lines}"));
        settings.map(|it| it.excuses).map_err(|error| error.to_string())
    }

    #[test]
    fn rules_and_places_are_read_in_any_letter_case() {
        let places = [(Rule::Leak, "sim.c:4"), (Rule::Leak, "load"), (Rule::ApiError, "probe")];
        assert_eq!(
            excuses("Leak = ['./Sim.c:4', ' load ']\r\napi-error = ['probe']\r\ngrowth = []"),
            Ok(Excuses(places.map(|(rule, place)| (rule, place.to_owned())).into()))
        );
    }

    #[test]
    fn a_mistake_gets_its_line_and_a_fix() {
        for (line, message) in [
            ("api_error = ['a']", r#"unknown rule "api_error"; did you mean "api-error"?"#),
            ("mouse = false", "mouse must come before [excuse]"),
            ("no-launch = ['sim']", "no-launch is about the whole run"),
            ("leak = 'a'", "leak must be a list"),
            ("leak = [41]", "leak must be text in quotes"),
            ("leak = ['*.py']", "a place is the whole name of"),
            ("leak = [' ']", "a place is the whole name of"),
        ] {
            let error = excuses(line).unwrap_err();
            assert!(error.starts_with(&format!("ci.toml:2: {message}")), "{error}");
        }
    }
}
