//! `--config`.

use std::path::PathBuf;

use super::status::UsageError;
use crate::config::Settings;

#[derive(Debug, clap::Args)]
pub struct SettingsArgs {
    /// Read the settings, such as excused findings, from this file in place of config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SettingsArgs {
    /// A mistake in a file that was asked for stops even a run without the screen.
    pub fn load(&self, has_screen: bool) -> anyhow::Result<Settings> {
        Ok(match &self.config {
            Some(path) => Settings::read(path).map_err(|error| UsageError(error.to_string()))?,
            None if has_screen => Settings::load()?,
            None => Settings::load_or_warn(),
        })
    }
}
