//! A message and a fix for each way in which an OpenCL installation can be broken.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, Group, access};

use super::failure::WorkerFailure;
use super::icd::{DEFAULT_DIRECTORY, FILENAMES, IcdEntry, IcdRegistry, IcdSource, VENDORS};
use super::packages::{Package, install};
use super::watchdog::TIMEOUT_VARIABLE;
use crate::model::{Device, Platform, Problem, text};
use crate::protocol::Inspection;

pub const LOADER: &str = "libOpenCL.so.1";
pub const UPDATE_THE_DRIVER: &str = "This is a fault in the driver: update or reinstall it.";

pub fn problem(source: impl ToString, message: impl AsRef<str>, fix: impl AsRef<str>) -> Problem {
    let (message, fix) = (text::line(message.as_ref()), text::line(fix.as_ref()));
    Problem { source: text::line(&source.to_string()), message, fix: Some(fix) }
}

pub fn no_loader(reason: &str) -> Problem {
    let message = format!("No OpenCL loader can be opened: {reason}.");
    problem(LOADER, message, format!("Install the loader: {}.", install(Package::Loader)))
}

pub fn loader_failed(failure: &WorkerFailure) -> Problem {
    let fix = if failure.is_driver_fault() {
        format!("Unset OPENCL_LAYERS, or reinstall the loader: {}.", install(Package::Loader))
    } else {
        "Check that /proc is mounted, that TMPDIR is writable and that `ulimit -u` has room.".into()
    };
    problem(LOADER, format!("The loader {failure}."), fix)
}

pub fn loader_refused(reason: &str) -> Problem {
    let fix = format!("Reinstall the loader: {}.", install(Package::Loader));
    problem(LOADER, format!("The loader lists no platform: {reason}."), fix)
}

fn install_a_driver() -> String {
    format!(
        "For the CPU: {}. For AMD: ROCm, or {}. For Intel: {}. NVIDIA's comes with its graphics \
         driver; a container needs {DEFAULT_DIRECTORY}/nvidia.icd holding libnvidia-opencl.so.1.",
        install(Package::Pocl),
        install(Package::Mesa),
        install(Package::Intel),
    )
}

pub fn nothing_registered(registry: &IcdRegistry) -> Problem {
    let location = registry.location.display();
    let why = match &registry.unreadable {
        Some(error) => format!("{location}, where .icd files belong, cannot be read: {error}"),
        None => format!("there is no .icd file in {location}"),
    };
    let first_step = match registry.redirected_by {
        Some(variable) => {
            format!("Unset {variable} to use {DEFAULT_DIRECTORY}, or install a driver.")
        }
        None => "Install a driver.".to_owned(),
    };
    let fix = format!("{first_step} {}", install_a_driver());
    problem(location, format!("No driver is registered: {why}."), fix)
}

fn how_to_unregister(driver: &IcdEntry) -> String {
    match driver.source {
        IcdSource::File(_) => format!("rename {driver} so that it does not end in .icd"),
        IcdSource::Variable(variable) => format!("take it out of {variable}"),
    }
}

/// `advice`, followed after a hang by how to raise the timeout.
pub fn fix_for(failure: &WorkerFailure, advice: &str) -> String {
    let slow = format!(" If it is only slow, give it more seconds with {TIMEOUT_VARIABLE}=60.");
    format!("{advice}{}", if failure.is_hang() { &slow } else { "" })
}

pub fn excluded(driver: &IcdEntry, failure: &WorkerFailure) -> Problem {
    let message = format!("The driver {} {failure}. It is left out.", driver.library_name());
    let fix = format!("Update or reinstall the driver, or {}.", how_to_unregister(driver));
    problem(driver, message, fix_for(failure, &fix))
}

pub fn in_conflict(driver: &IcdEntry, others: &[IcdEntry], failure: &WorkerFailure) -> Problem {
    if others.is_empty() {
        return excluded(driver, failure);
    }
    let others = others.iter().map(IcdEntry::library_name).collect::<Vec<_>>().join(", ");
    let name = driver.library_name();
    let message =
        format!("The driver {name} works alone, but beside {others} it {failure}. It is left out.");
    let fix = format!(
        "Drivers built on different LLVM versions do this. Choose one for each program with \
         {VENDORS}, or {}.",
        how_to_unregister(driver)
    );
    problem(driver, message, fix)
}

/// A registration that leads to no driver.
pub fn broken_registration(driver: &IcdEntry, inspection: Option<Inspection>) -> Problem {
    let name = driver.library_name();
    let (message, fix) = match (&driver.library, inspection) {
        (Err(reason), _) => (
            format!("The file cannot be read: {reason}."),
            "Make it a regular file that everyone can read".into(),
        ),
        _ if name.is_empty() => {
            ("The file names no library.".into(), "Write the driver's library in it".into())
        }
        (Ok(written), Some(Inspection::Unloadable(_))) if written != name.as_bytes() => (
            format!(
                "The loader takes a carriage return, a byte-order mark, a space or a further line \
                 as part of the library's name: \"{}\".",
                written[..written.len().min(text::MAX_NAME_CHARS)].escape_ascii()
            ),
            format!("Leave only {name} in it, with a Unix line end"),
        ),
        (_, Some(Inspection::Unloadable(reason))) => {
            let is_missing = reason.starts_with(&name) && reason.contains("No such file");
            let state = if is_missing { "is missing" } else { "cannot be loaded" };
            let message = format!("It names the library {name}, which {state} ({reason}).");
            (message, "Reinstall the driver, correct the library's path".into())
        }
        _ => (
            format!("{name} is not an OpenCL driver: it lacks clIcdGetPlatformIDsKHR."),
            "Name the driver's own library".to_owned(),
        ),
    };
    problem(driver, message, format!("{fix}, or {}.", how_to_unregister(driver)))
}

const CHECK_THE_HARDWARE: &str = "Check that the hardware is there, that its kernel module is \
    loaded, and that a container was given its device nodes.";

pub fn no_platform(driver: &IcdEntry) -> Problem {
    let message = format!("The driver {} loads, but offers no platform.", driver.library_name());
    problem(driver, message, CHECK_THE_HARDWARE)
}

pub fn skipped_by_loader(driver: &IcdEntry) -> Problem {
    let name = driver.library_name();
    let fix = match driver.source {
        IcdSource::Variable(FILENAMES) => {
            format!(
                "Some loaders ignore {FILENAMES}: write {name} in an .icd file in {DEFAULT_DIRECTORY}."
            )
        }
        _ => format!("If {VENDORS} is set, set it to a directory, with a slash at the end."),
    };
    problem(driver, format!("The driver {name} has a platform, but the loader skips it."), fix)
}

pub fn no_devices(source: &str, platform: &Platform, others_have_some: bool) -> Problem {
    let fix = match platform.name.as_str() {
        "rusticl" => "Name the Mesa driver to use in RUSTICL_ENABLE: radeonsi, iris or llvmpipe.",
        "Clover" => "Clover drives older AMD cards. LP_CL=1 gives it a CPU device.",
        "Portable Computing Language" => "Unset POCL_DEVICES.",
        "NVIDIA CUDA" => "Unset CUDA_VISIBLE_DEVICES, and see whether nvidia-smi lists the card.",
        name if name.starts_with("AMD") => {
            "Unset ROCR_VISIBLE_DEVICES and GPU_DEVICE_ORDINAL, and see whether rocminfo lists the card."
        }
        _ => CHECK_THE_HARDWARE,
    };
    let message = format!("Platform {} ({}) has no devices.", platform.index, platform.name);
    if others_have_some {
        return problem(source, message, fix);
    }
    problem(source, message, format!("{fix} PoCL needs no hardware: {}.", install(Package::Pocl)))
}

pub fn unusable(source: &str, device: &Device) -> Problem {
    let message = format!("Device {} ({}) is not available.", device.id, device.name);
    problem(
        source,
        message,
        "Check whether another program is using the device, and read the kernel log.",
    )
}

/// The GPU nodes under `dev` that this user may not open. Drivers then list no device, silently.
pub fn inaccessible_device_nodes(dev: &Path) -> Vec<Problem> {
    const NODES: [(&str, &[&str]); 2] = [
        ("", &["kfd", "nvidiactl", "nvidia-uvm", "nvidia", "mali", "kgsl-3d"]),
        ("dri", &["renderD"]),
    ];
    let mut inaccessible: Vec<PathBuf> = Vec::new();
    for (directory, stems) in NODES {
        let entries = fs::read_dir(dev.join(directory)).into_iter().flatten().flatten();
        let nodes = entries.filter(|entry| {
            stems.contains(&entry.file_name().to_string_lossy().trim_end_matches(char::is_numeric))
        });
        inaccessible.extend(nodes.map(|entry| entry.path()).filter(|node| {
            let permission = access(node, AccessFlags::R_OK | AccessFlags::W_OK);
            matches!(permission, Err(Errno::EACCES | Errno::EPERM))
        }));
    }
    inaccessible.sort();
    inaccessible.iter().map(|node| no_permission(node)).collect()
}

fn no_permission(node: &Path) -> Problem {
    let metadata = fs::metadata(node).ok().filter(|metadata| metadata.mode() & 0o060 == 0o060);
    let fix = match metadata.map(|metadata| metadata.gid()).filter(|&gid| gid != 0) {
        Some(gid) => {
            let group = Group::from_gid(gid.into()).ok().flatten();
            let group = group.map_or(gid.to_string(), |group| group.name);
            format!(
                "Join its group with `sudo usermod -aG {group} $USER` and log in again, or start \
                 the container with `--group-add {gid}`."
            )
        }
        None => {
            "Add a udev rule that gives the node group render and mode 0660, and join that group."
                .to_owned()
        }
    };
    let message = format!("You have no permission to open the device node {}.", node.display());
    problem(node.display(), message, fix)
}
