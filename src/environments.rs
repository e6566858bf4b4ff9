//! Where Python's environments keep native libraries.

use std::path::{Path, PathBuf};

/// The variable that holds an active environment's prefix, and what the environment is called.
pub const ENVIRONMENTS: [(&str, &str); 2] =
    [("CONDA_PREFIX", "conda environment"), ("VIRTUAL_ENV", "virtual environment")];

/// The directories of installed packages under a prefix. Debian's Python has its own name for them.
pub fn package_directories(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&prefix.join("lib"), "python")
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
}

/// The directories into which NVIDIA's wheels put their libraries.
pub fn nvidia_libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    package_directories(prefix)
        .flat_map(|packages| entries(&packages.join("nvidia"), ""))
        .map(|package| package.join("lib"))
}

/// The entries of a directory whose names start with `prefix`.
pub fn entries(directory: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = directory.read_dir().into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
