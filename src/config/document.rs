//! Walks a TOML file by hand, so that each mistake gets its line and the nearest valid name.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::text;

const MAX_FILE_BYTES: u64 = 64 * 1024;
const FORMAT_VERSION: i64 = 1;
/// Below this similarity, a suggestion would be noise.
const MIN_SIMILARITY: f64 = 0.7;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}", location.as_ref().map(|location| format!("{location}: ")).unwrap_or_default(), message)]
pub struct ConfigError {
    location: Option<FileLocation>,
    message: String,
}

impl ConfigError {
    pub(super) fn on_command_line(message: String) -> Self {
        Self { location: None, message: text::line(&message) }
    }

    /// Whether the mistake is in an argument and not in a file.
    pub fn is_wrong_usage(&self) -> bool {
        self.location.is_none()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct FileLocation {
    file: String,
    line: Option<usize>,
}

impl FileLocation {
    pub fn file(path: &Path) -> Self {
        Self { file: text::line(&path.to_string_lossy()), line: None }
    }

    pub fn error(&self, message: impl AsRef<str>) -> ConfigError {
        ConfigError { location: Some(self.clone()), message: text::line(message.as_ref()) }
    }
}

impl fmt::Display for FileLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}", self.file),
            None => formatter.write_str(&self.file),
        }
    }
}

/// A string value, trimmed and in lower case, whose meaning depends on other files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct LocatedString {
    pub text: String,
    pub location: FileLocation,
}

/// Says that `name` is no valid `kind`, and what might have been meant.
pub(super) fn unknown_name_message<'a>(
    kind: &str,
    name: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let shown = text::name(name.as_bytes());
    let lower = shown.to_lowercase();
    let nearest = valid
        .iter()
        .rev()
        .map(|candidate| (strsim::jaro_winkler(&lower, candidate), candidate))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((similarity, nearest)) if similarity >= MIN_SIMILARITY => {
            format!("unknown {kind} \"{shown}\"; did you mean \"{nearest}\"?")
        }
        _ => format!("unknown {kind} \"{shown}\"; choose from {}", valid.join(", ")),
    }
}

/// Shows the non-breaking spaces and curly quotes of pasted text, which look like valid TOML.
fn escape_non_ascii(line: &str) -> String {
    let escape =
        |c: char| if c.is_ascii() { c.to_string() } else { format!("<U+{:04X}>", c as u32) };
    text::name(line.chars().map(escape).collect::<String>().as_bytes())
}

pub(super) fn read(path: &Path) -> Result<String, ConfigError> {
    let read = || {
        // Opening a named pipe would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES / 1024;
            return Err(io::Error::other(format!("larger than the limit of {limit} KiB")));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("not UTF-8 text; save it as UTF-8"))
    };
    read().map_err(|error| FileLocation::file(path).error(error.to_string()))
}

pub(super) struct TomlDocument<'a> {
    path: &'a Path,
    source: &'a str,
    table: DeTable<'a>,
}

impl<'a> TomlDocument<'a> {
    /// Checks the syntax and the optional `version` key.
    pub fn parse(path: &'a Path, source: &'a str) -> Result<Self, ConfigError> {
        let mut document = Self { path, source, table: DeTable::new() };
        document.table = match DeTable::parse(source) {
            Ok(table) => table.into_inner(),
            Err(error) => {
                let Some(span) = error.span() else {
                    return Err(FileLocation::file(path).error(error.message()));
                };
                let location = document.location(span.start);
                let line = source.lines().nth(location.line.unwrap_or(1) - 1).unwrap_or_default();
                return Err(location.error(format!(
                    "{}, in: {}",
                    error.message(),
                    escape_non_ascii(line)
                )));
            }
        };
        // A newer format's other keys would only give misleading errors.
        if let Some(entry) = document.entries().iter().find(|entry| entry.key == "version") {
            let version = entry.integer(1..=i64::from(u16::MAX))?;
            if version != FORMAT_VERSION {
                return Err(entry.error(format!(
                    "format version {version} needs a newer cltop; this one reads {FORMAT_VERSION}"
                )));
            }
        }
        Ok(document)
    }

    pub fn entries(&self) -> Vec<TomlEntry<'_>> {
        self.entries_of(&self.table)
    }

    /// In the file's order, so that the first mistake is the one reported.
    fn entries_of<'d>(&'d self, table: &'d DeTable<'d>) -> Vec<TomlEntry<'d>> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let entries = pairs.into_iter();
        entries
            .map(|(key, value)| TomlEntry { document: self, key: key.get_ref(), value })
            .collect()
    }

    fn location(&self, offset: usize) -> FileLocation {
        let breaks = self.source.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        FileLocation { line: Some(breaks + 1), ..FileLocation::file(self.path) }
    }
}

pub(super) struct TomlEntry<'d> {
    document: &'d TomlDocument<'d>,
    pub key: &'d str,
    value: &'d Spanned<DeValue<'d>>,
}

impl<'d> TomlEntry<'d> {
    pub fn error(&self, message: impl AsRef<str>) -> ConfigError {
        self.location().error(message)
    }

    pub fn unknown_key<'a>(&self, valid: impl IntoIterator<Item = &'a str>) -> ConfigError {
        self.error(unknown_name_message("key", self.key, valid))
    }

    pub fn table(&self) -> Result<Vec<TomlEntry<'d>>, ConfigError> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.must_be("a [section]"))?;
        Ok(self.document.entries_of(table))
    }

    pub fn word(&self) -> Result<LocatedString, ConfigError> {
        let text = self.value.get_ref().as_str().ok_or_else(|| self.must_be("text in quotes"))?;
        Ok(LocatedString { text: text.trim().to_lowercase(), location: self.location() })
    }

    pub fn words(&self, count: RangeInclusive<usize>) -> Result<Vec<LocatedString>, ConfigError> {
        let items = self.value.get_ref().as_array().filter(|items| count.contains(&items.len()));
        let items = items.ok_or_else(|| {
            let (least, most) = count.into_inner();
            let count =
                if least == most { least.to_string() } else { format!("{least} to {most}") };
            self.must_be(&format!("a list of {count} values"))
        })?;
        items.iter().map(|value| Self { value, ..*self }.word()).collect()
    }

    pub fn integer(&self, range: RangeInclusive<i64>) -> Result<i64, ConfigError> {
        let number = match self.value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok(),
            other => other.as_str().and_then(|text| text.trim().parse().ok()),
        };
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            self.must_be(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    /// One of the named values. A bare boolean or number counts as its spelling.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let name = match self.value.get_ref() {
            DeValue::Boolean(value) => value.to_string(),
            DeValue::Integer(value) => value.to_string(),
            _ => self.word()?.text,
        };
        let chosen = choices.iter().find(|(candidate, _)| *candidate == name);
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names = choices.iter().map(|&(name, _)| name);
            self.error(unknown_name_message(&format!("{} value", self.key), &name, names))
        })
    }

    fn location(&self) -> FileLocation {
        self.document.location(self.value.span().start)
    }

    fn must_be(&self, what: &str) -> ConfigError {
        self.error(format!("{} must be {what}", self.key))
    }
}
