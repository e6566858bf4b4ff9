//! The user's settings and colour themes. docs/configuration.md describes both formats.

mod color;
mod directory;
mod document;
mod environment;
mod excuses;
mod settings;
mod theme;
mod theme_file;
mod themes;

pub use color::{Color, ColorDepth};
pub use document::ConfigError;
pub use environment::unicode_locale;
pub use settings::Settings;
pub use theme::{Gradient, Style, Theme};
pub use themes::Themes;
