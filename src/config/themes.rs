//! The embedded themes and the user's, and which one is in use.

use std::fs;
use std::path::{Path, PathBuf};

use super::document::{self, FileLocation, unknown_name_message};
use super::theme_file::ThemeFile;
use super::{Color, ColorDepth, ConfigError, Settings, Theme};
use crate::model::text;

const DEFAULT: &str = "dark";
const MONOCHROME: &str = "mono";
const MAX_USER_THEMES: usize = 256;

/// In the order that the theme key steps through. A parent comes before its children.
const EMBEDDED: [(&str, &str); 7] = [
    (DEFAULT, include_str!("../../themes/dark.toml")),
    ("ember", include_str!("../../themes/ember.toml")),
    ("aurora", include_str!("../../themes/aurora.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("colorblind", include_str!("../../themes/colorblind.toml")),
    ("ansi16", include_str!("../../themes/ansi16.toml")),
    (MONOCHROME, include_str!("../../themes/mono.toml")),
];

#[derive(Debug, Clone)]
pub struct Themes {
    /// Never empty.
    themes: Vec<Theme>,
    current: usize,
    problems: Vec<ConfigError>,
}

impl Themes {
    /// Starts at `requested` (from the command line), else at the settings' theme.
    pub fn load(settings: &Settings, requested: Option<&str>) -> Result<Self, ConfigError> {
        let directory = super::directory::directory().map(|directory| directory.join("themes"));
        Self::load_from(directory.as_deref(), settings, requested)
    }

    /// With the user's themes from `directory`, or with none.
    pub fn load_from(
        directory: Option<&Path>,
        settings: &Settings,
        requested: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let mut sources = embedded();
        if let Some(directory) = directory {
            sources.extend(user_sources(directory)?);
        }
        let catalog = ThemeCatalog(sources);
        let mut chosen = match (requested, &settings.theme) {
            (Some(name), _) => {
                let name = name.trim().to_lowercase();
                catalog.find(&name, catalog.0.len()).map_err(ConfigError::on_command_line)?
            }
            (None, Some(word)) => {
                catalog.find(&word.text, catalog.0.len()).map_err(|why| word.location.error(why))?
            }
            (None, None) => catalog.last_named(DEFAULT),
        };
        let names = if settings.colors == ColorDepth::None {
            // Without colours, only a theme made of attributes tells its roles apart.
            chosen = catalog.last_named(MONOCHROME);
            vec![MONOCHROME]
        } else {
            catalog.names()
        };

        let mut loaded = Self { themes: Vec::new(), current: 0, problems: Vec::new() };
        for name in names {
            let index = catalog.last_named(name);
            let file = catalog.with_ancestors(index, &mut Vec::new());
            match file.and_then(|file| file.resolve(name, settings.colors)) {
                Ok(mut theme) => {
                    if settings.transparent {
                        theme.background = Color::Default;
                    }
                    if index == chosen {
                        loaded.current = loaded.themes.len();
                    }
                    loaded.themes.push(theme);
                }
                Err(error) if index == chosen => return Err(error),
                Err(error) if loaded.problems.contains(&error) => {}
                Err(error) => loaded.problems.push(error),
            }
        }
        Ok(loaded)
    }

    pub fn current(&self) -> &Theme {
        &self.themes[self.current]
    }

    /// Steps to the next theme, and from the last to the first.
    pub fn advance(&mut self) {
        self.current = (self.current + 1) % self.themes.len();
    }

    /// Why some of the user's themes were left out. A mistake in the chosen one fails the load.
    pub fn problems(&self) -> &[ConfigError] {
        &self.problems
    }
}

struct NamedThemeFile {
    name: String,
    file: Result<ThemeFile, ConfigError>,
}

fn embedded() -> Vec<NamedThemeFile> {
    let source = |(name, toml): (&str, &str)| NamedThemeFile {
        name: name.to_owned(),
        file: ThemeFile::parse(Path::new(&format!("themes/{name}.toml")), toml),
    };
    EMBEDDED.map(source).into()
}

fn user_sources(directory: &Path) -> Result<Vec<NamedThemeFile>, ConfigError> {
    if !directory.exists() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(directory)
        .map_err(|error| FileLocation::file(directory).error(error.to_string()));
    let mut named: Vec<(String, PathBuf)> = entries?
        .flatten()
        .filter_map(|entry| {
            let file_name = text::line(&entry.file_name().to_string_lossy()).to_lowercase();
            // Editors keep locks and backups in hidden files.
            let name = file_name.strip_suffix(".toml").filter(|_| !file_name.starts_with('.'))?;
            Some((name.to_owned(), entry.path()))
        })
        .take(MAX_USER_THEMES + 1)
        .collect();
    if named.len() > MAX_USER_THEMES {
        return Err(FileLocation::file(directory)
            .error(format!("holds more than {MAX_USER_THEMES} themes")));
    }
    named.sort();
    if let Some([(_, one), (_, other)]) = named.array_windows().find(|[a, b]| a.0 == b.0) {
        let message = format!("differs from {} only in letter case; rename one", other.display());
        return Err(FileLocation::file(one).error(message));
    }
    let source = |(name, path): (String, PathBuf)| NamedThemeFile {
        name,
        file: document::read(&path).and_then(|toml| ThemeFile::parse(&path, &toml)),
    };
    Ok(named.into_iter().map(source).collect())
}

/// The embedded themes, then the user's. A user's theme hides an embedded one of the same name.
struct ThemeCatalog(Vec<NamedThemeFile>);

impl ThemeCatalog {
    fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for source in &self.0 {
            if !names.contains(&source.name.as_str()) {
                names.push(source.name.as_str());
            }
        }
        names
    }

    /// Looks among the first `count` sources.
    fn find(&self, name: &str, count: usize) -> Result<usize, String> {
        let name = name.strip_suffix(".toml").unwrap_or(name);
        let index = self.0[..count].iter().rposition(|source| source.name == name);
        index.ok_or_else(|| unknown_name_message("theme", name, self.names()))
    }

    fn last_named(&self, name: &str) -> usize {
        self.0.iter().rposition(|source| source.name == name).unwrap_or_default()
    }

    /// Merges a theme with its ancestors. The root is always the embedded default, which sets all
    /// roles.
    fn with_ancestors(
        &self,
        index: usize,
        descendants: &mut Vec<usize>,
    ) -> Result<ThemeFile, ConfigError> {
        let NamedThemeFile { name, file } = &self.0[index];
        let file = file.as_ref().map_err(ConfigError::clone)?;
        let parent = match &file.inherits {
            None if index == 0 => return Ok(file.clone()),
            None => 0,
            Some(word) => {
                let shadows_parent = word.text == *name && EMBEDDED.iter().any(|(n, _)| n == name);
                let embedded_only = shadows_parent || index < EMBEDDED.len();
                let count = if embedded_only { EMBEDDED.len() } else { self.0.len() };
                let parent =
                    self.find(&word.text, count).map_err(|why| word.location.error(why))?;
                descendants.push(index);
                if descendants.contains(&parent) {
                    let message = format!("inheriting from \"{}\" makes a cycle", word.text);
                    return Err(word.location.error(message));
                }
                parent
            }
        };
        Ok(self.with_ancestors(parent, descendants)?.overlaid_with(file))
    }
}

#[cfg(test)]
mod tests;
