//! The user's settings and colour themes. docs/configuration.md describes both formats.

mod color;
mod document;
mod environment;
mod excuses;
mod settings;
mod theme;
mod theme_file;
mod themes;

use std::path::PathBuf;

pub use color::{Color, ColorDepth};
pub use document::ConfigError;
pub use environment::unicode_locale;
pub use settings::Settings;
pub use theme::{Gradient, Style, Theme};
pub use themes::Themes;

/// `$XDG_CONFIG_HOME/cltop`. An account without a home has none.
fn directory() -> Option<PathBuf> {
    xdg::BaseDirectories::with_prefix("cltop").get_config_home()
}
