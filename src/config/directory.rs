//! Where the user's settings and themes are.

use std::path::PathBuf;

/// `$XDG_CONFIG_HOME/cltop`. An account without a home has none.
pub fn directory() -> Option<PathBuf> {
    xdg::BaseDirectories::with_prefix("cltop").get_config_home()
}
