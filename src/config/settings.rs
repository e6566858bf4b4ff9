//! `config.toml`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::document::{self, LocatedString, TomlDocument, TomlEntry};
use super::{ColorDepth, ConfigError, environment, excuses};
use crate::analysis::findings::Excuses;
use crate::model::SiteRules;

const KEYS: [&str; 12] = [
    "version",
    "theme",
    "colors",
    "transparent",
    "ascii",
    "mouse",
    "refresh_ms",
    "bench_at_start",
    "trailing_empty_kernel",
    "skip_frames",
    "own_frames",
    "excuse",
];

const MAX_FRAME_RULES: usize = 64;

const BOOLEANS: [(&str, bool); 6] =
    [("true", true), ("false", false), ("on", true), ("off", false), ("yes", true), ("no", false)];

const DEPTHS: [(&str, Option<ColorDepth>); 5] = [
    ("auto", None),
    ("truecolor", Some(ColorDepth::TrueColor)),
    ("256", Some(ColorDepth::Ansi256)),
    ("16", Some(ColorDepth::Ansi16)),
    ("none", Some(ColorDepth::None)),
];

/// The file's values, with `auto` resolved from the environment.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub(super) theme: Option<LocatedString>,
    pub colors: ColorDepth,
    /// Keep the terminal's own background.
    pub(super) transparent: bool,
    /// Draw with ASCII characters alone.
    pub ascii: bool,
    pub mouse: bool,
    /// The interval between redraws, and between sensor readings.
    pub refresh: Duration,
    pub bench_at_start: bool,
    /// `None` leaves it to each device's quirks.
    pub trailing_empty_kernel: Option<bool>,
    pub site_rules: SiteRules,
    pub excuses: Excuses,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: None,
            colors: environment::color_depth(),
            transparent: false,
            ascii: !super::unicode_locale(),
            mouse: true,
            refresh: Duration::from_secs(1),
            bench_at_start: true,
            trailing_empty_kernel: None,
            site_rules: SiteRules::default(),
            excuses: Excuses::default(),
        }
    }
}

impl Settings {
    /// Gives the defaults if there is no file.
    pub fn load() -> Result<Self, ConfigError> {
        match super::directory::directory().map(|directory| directory.join("config.toml")) {
            Some(path) if path.symlink_metadata().is_ok() => Self::read(&path),
            _ => Ok(Self::default()),
        }
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &document::read(path)?)
    }

    /// For a run without the screen. A typo in the config file must not stop a batch job.
    pub fn load_or_warn() -> Self {
        let loaded = Self::load().inspect_err(|error| {
            let _ = writeln!(io::stderr(), "cltop: {error}; going on without that file");
        });
        loaded.unwrap_or_default()
    }

    pub(super) fn parse(path: &Path, source: &str) -> Result<Self, ConfigError> {
        let mut settings = Self::default();
        for entry in TomlDocument::parse(path, source)?.entries() {
            match entry.key {
                "version" => {}
                "theme" => settings.theme = Some(entry.word()?),
                "colors" => settings.colors = entry.choice(&DEPTHS)?.unwrap_or(settings.colors),
                "transparent" => settings.transparent = entry.choice(&BOOLEANS)?,
                "ascii" => settings.ascii = bool_or_auto(&entry)?.unwrap_or(settings.ascii),
                "mouse" => settings.mouse = entry.choice(&BOOLEANS)?,
                "refresh_ms" => {
                    settings.refresh = Duration::from_millis(entry.integer(100..=60_000)? as u64);
                }
                "bench_at_start" => settings.bench_at_start = entry.choice(&BOOLEANS)?,
                "trailing_empty_kernel" => settings.trailing_empty_kernel = bool_or_auto(&entry)?,
                "skip_frames" => settings.site_rules.skipped = name_parts(&entry)?,
                "own_frames" => settings.site_rules.own = name_parts(&entry)?,
                "excuse" => settings.excuses = excuses::parse(&entry, &KEYS)?,
                _ => return Err(entry.unknown_key(KEYS)),
            }
        }
        Ok(settings)
    }
}

fn name_parts(entry: &TomlEntry) -> Result<Vec<String>, ConfigError> {
    let part = |word: LocatedString| match word.text.is_empty() || word.text.contains('*') {
        true => Err(word
            .location
            .error(format!("{} takes parts of names, not empty and without *", entry.key))),
        false => Ok(word.text),
    };
    entry.words(0..=MAX_FRAME_RULES)?.into_iter().map(part).collect()
}

fn bool_or_auto(entry: &TomlEntry) -> Result<Option<bool>, ConfigError> {
    let booleans = BOOLEANS.map(|(name, value)| (name, Some(value)));
    entry.choice(&[&[("auto", None)], &booleans[..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../tests/fixtures/config/format-1.toml");

    fn parse(source: &str) -> Result<Settings, ConfigError> {
        Settings::parse(Path::new("config.toml"), source)
    }

    #[test]
    fn format_1_keeps_its_meaning() {
        let settings = parse(FORMAT_1).unwrap();
        assert_eq!(settings.theme.as_ref().unwrap().text, "light");
        let expected = Settings {
            theme: settings.theme.clone(),
            colors: ColorDepth::Ansi256,
            transparent: true,
            ascii: true,
            mouse: false,
            refresh: Duration::from_millis(250),
            bench_at_start: false,
            trailing_empty_kernel: Some(true),
            site_rules: SiteRules::default(),
            excuses: Excuses::default(),
        };
        assert_eq!(settings, expected);
    }

    #[test]
    fn the_manuals_example_has_every_key_at_its_default() {
        let manual = include_str!("../../docs/configuration.md");
        let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
        assert!(KEYS.iter().all(|key| example.contains(&format!("\n{key} = "))));
        assert_eq!(Settings { theme: None, ..parse(example).unwrap() }, Settings::default());
    }

    #[test]
    fn frame_rules_match_in_any_letter_case() {
        let rules = parse("skip_frames = [' Pool::']\nown_frames = ['pyFAI']").unwrap().site_rules;
        assert_eq!([rules.skipped, rules.own], [["pool::"], ["pyfai"]]);
    }

    #[test]
    fn the_way_a_file_is_saved_or_spelled_changes_nothing() {
        for variant in [
            format!("\u{feff}{FORMAT_1}"),
            FORMAT_1.replace('\n', "\r\n"),
            FORMAT_1.replace("= 250", "= \"250\"").replace("= 1", "= '1'"),
            FORMAT_1.replace("\"light\"", "' LIGHT '").replace("\"on\"", "\"On\""),
            FORMAT_1.replace("\"256\"", "256").replace("false", "\"No\""),
        ] {
            assert_eq!(parse(&variant), parse(FORMAT_1), "{variant}");
        }
    }

    #[test]
    fn auto_and_an_empty_file_are_the_defaults() {
        let auto = "colors = 'auto'\nascii = 'auto'\ntrailing_empty_kernel = 'auto'";
        assert_eq!(parse(auto), Ok(Settings::default()));
        assert_eq!(parse(""), Ok(Settings::default()));
    }

    #[test]
    fn a_mistake_gets_its_line_and_a_fix() {
        for (line, message) in [
            ("thme = 'dark'", r#"unknown key "thme"; did you mean "theme"?"#),
            ("Mouse = true", r#"unknown key "Mouse"; did you mean "mouse"?"#),
            ("refresh = 5", r#"unknown key "refresh"; did you mean "refresh_ms"?"#),
            ("ascii = 'atuo'", r#"unknown ascii value "atuo"; did you mean "auto"?"#),
            (
                "colors = 8",
                r#"unknown colors value "8"; choose from auto, truecolor, 256, 16, none"#,
            ),
            ("refresh_ms = 0", "refresh_ms must be a whole number from 100 to 60000"),
            ("refresh_ms = 0.5", "refresh_ms must be a whole number from 100 to 60000"),
            ("skip_frames = 'pool'", "skip_frames must be a list of 0 to 64 values"),
            ("own_frames = ['lib*']", "own_frames takes parts of names, not empty and without *"),
            ("theme = 3", "theme must be text in quotes"),
            (
                "theme = dark",
                "string values must be quoted, expected literal string, in: theme = dark",
            ),
            (
                "mouse =\u{a0}1",
                "string values must be quoted, expected literal string, in: mouse =<U+00A0>1",
            ),
            ("version = 2\nnew = 1", "format version 2 needs a newer cltop; this one reads 1"),
            (r#""\u001btheme" = 1"#, r#"unknown key "?theme"; did you mean "theme"?"#),
        ] {
            let error = parse(&format!("# Mine\r\n\r\n{line}\r\n")).unwrap_err();
            assert_eq!(error.to_string(), format!("config.toml:3: {message}"));
        }
    }

    #[test]
    fn a_damaged_file_gives_sane_settings_or_a_safe_message() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut bytes = FORMAT_1.as_bytes().to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            match parse(&String::from_utf8_lossy(&bytes)) {
                Ok(settings) => assert!(settings.refresh >= Duration::from_millis(100)),
                Err(error) => {
                    let message = error.to_string();
                    assert!(message.starts_with("config.toml:"), "{message}");
                    assert!(!message.contains(char::is_control), "{message:?}");
                }
            }
        }
    }
}
