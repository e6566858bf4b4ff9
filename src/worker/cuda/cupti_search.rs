//! Where a user's CUPTI may be, and what to tell a user who lacks it or may not use it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::environments::{self, ENVIRONMENTS};

/// The oldest CUDA whose headers the declarations were checked against.
pub const OLDEST_MAJOR_VERSION: u32 = 12;

const FOR_ALL_USERS: &str =
    "load NVIDIA's kernel module with NVreg_RestrictProfilingToAdminUsers=0";

/// The files to try, best first. A driver runs the CUPTI of its own CUDA, or of an older one.
pub fn candidates(driver_major: u32, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let directory = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let mut toolkits: Vec<_> =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(directory).collect();
    let mut prefixes: Vec<_> =
        ENVIRONMENTS.iter().filter_map(|(name, _)| directory(name)).collect();
    prefixes.extend(directory("HOME").map(|home| home.join(".local")));
    prefixes.push("/usr/local".into());
    toolkits.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    toolkits.extend(environments::entries(Path::new("/usr/local"), "cuda-"));

    let mut directories = Vec::new();
    for prefix in prefixes {
        directories.extend(environments::nvidia_libraries(&prefix));
        directories.push(prefix.join("lib"));
    }
    for toolkit in toolkits {
        directories.extend(["lib64", "extras/CUPTI/lib64"].map(|part| toolkit.join(part)));
    }
    let of_version = |major| {
        let name = PathBuf::from(format!("libcupti.so.{major}"));
        let files = directories.iter().map(|directory| directory.join(&name));
        // The bare name is looked up on the dynamic linker's own path.
        files.filter(|file| file.exists()).chain([name.clone()]).collect::<Vec<_>>()
    };
    (OLDEST_MAJOR_VERSION..=driver_major).rev().flat_map(of_version).collect()
}

/// Whether the kernel module keeps profiling from this user. The text is that of its `params` file.
pub fn is_restricted(module_parameters: &str, is_root: bool) -> bool {
    !is_root && module_parameters.lines().any(|line| line.trim() == "RmProfilingAdminOnly: 1")
}

pub fn advice_when_absent(driver_major: u32, is_restricted: bool) -> String {
    let package = match driver_major {
        ..OLDEST_MAJOR_VERSION => {
            return format!(
                "For time by line, update NVIDIA's driver to one for CUDA {OLDEST_MAJOR_VERSION}."
            );
        }
        12 => "nvidia-cuda-cupti-cu12".to_owned(),
        _ => format!("nvidia-cuda-cupti~={driver_major}.0"),
    };
    let permission = if is_restricted {
        format!(", and run cltop as root or {FOR_ALL_USERS}")
    } else {
        String::new()
    };
    format!(
        "For time by line, install NVIDIA's CUPTI (pip install {package}, or the toolkit of CUDA \
         {driver_major}){permission}."
    )
}

/// Root is refused in a container that lacks the capability.
pub fn advice_when_forbidden(is_root: bool) -> String {
    let privilege = if is_root { "give cltop CAP_SYS_ADMIN" } else { "run cltop as root" };
    format!("For time by line, {privilege} or {FOR_ALL_USERS}.")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_drivers_own_version_comes_first_and_a_newer_one_is_left_out() {
        let root = tempfile::tempdir().unwrap();
        let [wheel_12, wheel_13, toolkit_13, toolkit_14] = [
            "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13",
            "toolkit/extras/CUPTI/lib64/libcupti.so.13",
            "toolkit/lib64/libcupti.so.14",
        ]
        .map(|file| root.path().join(file));
        for file in [&wheel_12, &wheel_13, &toolkit_13, &toolkit_14] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let found = |driver_major| {
            let mut files = candidates(driver_major, |name| match name {
                "VIRTUAL_ENV" => Some(root.path().join("venv").into()),
                "CUDA_HOME" => Some(root.path().join("toolkit").into()),
                _ => None,
            });
            files.retain(|file| file.is_relative() || file.starts_with(&root));
            files
        };
        let [bare_12, bare_13] = ["libcupti.so.12", "libcupti.so.13"].map(PathBuf::from);
        assert_eq!(found(12), [wheel_12.clone(), bare_12.clone()]);
        assert_eq!(found(13), [wheel_13, toolkit_13, bare_13, wheel_12, bare_12]);
        assert!(found(11).is_empty());
    }

    #[test]
    fn the_advice_names_the_package_that_fits_the_driver_and_the_permission() {
        assert_eq!(
            advice_when_absent(12, false),
            "For time by line, install NVIDIA's CUPTI (pip install nvidia-cuda-cupti-cu12, or the \
             toolkit of CUDA 12)."
        );
        assert_eq!(
            advice_when_absent(13, true),
            "For time by line, install NVIDIA's CUPTI (pip install nvidia-cuda-cupti~=13.0, or the \
             toolkit of CUDA 13), and run cltop as root or load NVIDIA's kernel module with \
             NVreg_RestrictProfilingToAdminUsers=0."
        );
        assert_eq!(
            advice_when_forbidden(false),
            "For time by line, run cltop as root or load NVIDIA's kernel module with \
             NVreg_RestrictProfilingToAdminUsers=0."
        );
        assert!(advice_when_absent(11, true).contains("update NVIDIA's driver"));
    }

    #[test]
    fn only_an_ordinary_user_is_restricted_and_only_if_the_module_says_so() {
        let parameters = |value| format!("ModifyDeviceFiles: 1\nRmProfilingAdminOnly: {value}\n");
        assert!(is_restricted(&parameters(1), false));
        assert!(!is_restricted(&parameters(1), true));
        assert!(!is_restricted(&parameters(0), false));
    }
}
