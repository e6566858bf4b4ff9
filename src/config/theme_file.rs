//! Reads a theme's file, and turns it and its ancestors into a [`Theme`].

use std::collections::BTreeMap;
use std::path::Path;

use super::color::ANSI_NAMES;
use super::document::{LocatedString, TomlDocument, TomlEntry, unknown_name_message};
use super::theme::{BorderStyles, Gradients, PhaseStyles};
use super::{Color, ColorDepth, ConfigError, Gradient, Style, Theme};

/// Each section with its roles.
const SECTIONS: [(&str, &[&str]); 4] = [
    (
        "screen",
        &[
            "background",
            "text",
            "dim",
            "title",
            "header",
            "hotkey",
            "accent",
            "selection",
            "ok",
            "warning",
            "error",
            "track",
            "series",
        ],
    ),
    ("border", BorderStyles::ROLES),
    ("gradient", Gradients::ROLES),
    ("phase", PhaseStyles::ROLES),
];

/// The words of a style that are not colours.
const STYLE_WORDS: [&str; 6] = ["bold", "dim", "italic", "underline", "reverse", "on"];

/// Roles are kept as text, so that a child theme's palette also recolours the inherited ones.
#[derive(Debug, Clone, Default)]
pub(super) struct ThemeFile {
    pub inherits: Option<LocatedString>,
    palette: BTreeMap<String, Color>,
    /// By `section.role`.
    roles: BTreeMap<String, Vec<LocatedString>>,
}

impl ThemeFile {
    pub fn parse(path: &Path, source: &str) -> Result<Self, ConfigError> {
        let mut file = Self::default();
        for entry in TomlDocument::parse(path, source)?.entries() {
            match entry.key {
                "version" => {}
                "inherits" => file.inherits = Some(entry.word()?),
                "palette" => entry.table()?.iter().try_for_each(|color| file.add_color(color))?,
                key => {
                    let Some((_, roles)) = SECTIONS.iter().find(|(name, _)| *name == key) else {
                        let sections = SECTIONS.map(|(name, _)| name);
                        let valid = ["version", "inherits", "palette"].into_iter().chain(sections);
                        return Err(
                            wrong_section_error(&entry).unwrap_or_else(|| entry.unknown_key(valid))
                        );
                    };
                    entry.table()?.iter().try_for_each(|role| file.add_role(key, roles, role))?;
                }
            }
        }
        Ok(file)
    }

    fn add_color(&mut self, entry: &TomlEntry) -> Result<(), ConfigError> {
        let name = entry.key.to_lowercase();
        if Color::parse(&name).is_some() || STYLE_WORDS.contains(&name.as_str()) {
            return Err(entry.error(format!("\"{name}\" has a meaning already; pick another name")));
        }
        let word = entry.word()?;
        let color = Color::parse(&word.text).ok_or_else(|| bad_color(&word, &word.text, []))?;
        self.palette.insert(name, color);
        Ok(())
    }

    fn add_role(
        &mut self,
        section: &str,
        roles: &[&str],
        entry: &TomlEntry,
    ) -> Result<(), ConfigError> {
        if !roles.contains(&entry.key) {
            return Err(wrong_section_error(entry)
                .unwrap_or_else(|| entry.unknown_key(roles.iter().copied())));
        }
        let words = match (section, entry.key) {
            ("gradient", _) => entry.words(3..=3)?,
            (_, "series") => entry.words(1..=16)?,
            _ => vec![entry.word()?],
        };
        self.roles.insert(format!("{section}.{}", entry.key), words);
        Ok(())
    }

    pub fn overlaid_with(mut self, child: &Self) -> Self {
        self.palette.extend(child.palette.clone());
        self.roles.extend(child.roles.clone());
        self
    }

    /// All roles must be present, as they are in every descendant of the default theme.
    pub fn resolve(&self, name: &str, depth: ColorDepth) -> Result<Theme, ConfigError> {
        let background = self.color(&self.roles["screen.background"][0])?;
        let shown = |word| self.style(word).map(|style| reduced(style, background, depth));
        let style = |role: &str| shown(&self.roles[role][0]);
        let gradient = |role: &str| -> Result<Gradient, ConfigError> {
            let stop = |index: usize| self.color(&self.roles[role][index]);
            Ok(Gradient { stops: [stop(0)?, stop(1)?, stop(2)?], depth })
        };
        Ok(Theme {
            name: name.to_owned(),
            background: background.reduced(depth),
            text: style("screen.text")?,
            dim: style("screen.dim")?,
            title: style("screen.title")?,
            header: style("screen.header")?,
            hotkey: style("screen.hotkey")?,
            accent: style("screen.accent")?,
            selection: style("screen.selection")?,
            ok: style("screen.ok")?,
            warning: style("screen.warning")?,
            error: style("screen.error")?,
            track: style("screen.track")?,
            series: self.roles["screen.series"].iter().map(shown).collect::<Result<_, _>>()?,
            border: BorderStyles::resolve(|role| style(&format!("border.{role}")))?,
            gradient: Gradients::resolve(|role| gradient(&format!("gradient.{role}")))?,
            phase: PhaseStyles::resolve(|role| style(&format!("phase.{role}")))?,
        })
    }

    fn color(&self, word: &LocatedString) -> Result<Color, ConfigError> {
        self.look_up(&word.text).ok_or_else(|| bad_color(word, &word.text, self.color_names()))
    }

    fn look_up(&self, name: &str) -> Option<Color> {
        self.palette.get(name).copied().or_else(|| Color::parse(name))
    }

    fn color_names(&self) -> impl Iterator<Item = &str> {
        self.palette.keys().map(String::as_str)
    }

    /// Parses a style such as `bold white on blue`.
    fn style(&self, word: &LocatedString) -> Result<Style, ConfigError> {
        let color = |name| {
            let names = self.color_names().chain(STYLE_WORDS);
            self.look_up(name).ok_or_else(|| bad_color(word, name, names))
        };
        let malformed = || word.location.error("write a style like \"bold white on blue\"");
        let mut style = Style::default();
        let mut parts = word.text.split_whitespace();
        while let Some(part) = parts.next() {
            let (slot, name) = match part {
                "on" => (&mut style.background, parts.next().ok_or_else(malformed)?),
                _ if set_attribute(&mut style, part) => continue,
                _ => (&mut style.foreground, part),
            };
            if slot.replace(color(name)?).is_some() {
                return Err(malformed());
            }
        }
        Ok(style)
    }
}

fn set_attribute(style: &mut Style, name: &str) -> bool {
    let attribute = match name {
        "bold" => &mut style.bold,
        "dim" => &mut style.dim,
        "italic" => &mut style.italic,
        "underline" => &mut style.underline,
        "reverse" => &mut style.reverse,
        _ => return false,
    };
    *attribute = true;
    true
}

/// Reduces a style to `depth`, and keeps it visible if a colour would equal the screen's
/// background.
fn reduced(style: Style, screen: Color, depth: ColorDepth) -> Style {
    let is_invisible =
        |color: Color| color != screen && color.reduced(depth) == screen.reduced(depth);
    let background = style.background.filter(|&color| !is_invisible(color));
    let foreground = style.foreground.map(|color| match color.rgb() {
        Some(_) if background.is_none() && is_invisible(color) => Color::GREY,
        _ => color,
    });
    Style {
        foreground: foreground.map(|color| color.reduced(depth)),
        background: background.map(|color| color.reduced(depth)),
        reverse: style.reverse || background != style.background,
        ..style
    }
}

/// The error for a valid role under the wrong heading.
fn wrong_section_error(entry: &TomlEntry) -> Option<ConfigError> {
    let (section, _) = SECTIONS.iter().find(|(_, roles)| roles.contains(&entry.key))?;
    Some(entry.error(format!("{} belongs under [{section}]", entry.key)))
}

fn bad_color<'a>(
    word: &LocatedString,
    name: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> ConfigError {
    if name.starts_with(|first: char| first == '#' || first.is_ascii_digit()) {
        return word
            .location
            .error(format!("\"{name}\" is not #rrggbb, #rgb or an index up to 255"));
    }
    word.location.error(unknown_name_message(
        "colour",
        name,
        names.into_iter().chain(ANSI_NAMES).chain(["default"]),
    ))
}
