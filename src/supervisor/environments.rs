//! Compares the loaders of the active conda or virtual environment with cltop's own.
//!
//! The environment's programs find its loader through their RPATH, and it may read another list of
//! drivers. Each is opened in a worker and asked for its platforms.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::diagnosis::{self, problem};
use super::discovery::InstallationReport;
use super::failure::WorkerFailure;
use super::icd::{IcdRegistry, VENDORS, VisibleDrivers};
use super::process::WorkerProcess;
use super::watchdog::WorkerTask;
use crate::environments::{self, ENVIRONMENTS, entries};
use crate::protocol::{PlatformIdentity, WorkerReply, WorkerRequest};

const LOADER_PREFIX: &str = "libOpenCL";

struct EnvironmentLoader {
    kind: &'static str,
    file: PathBuf,
    /// The directory that conda has built into it.
    conda_vendors: Option<PathBuf>,
}

impl InstallationReport {
    /// A loader that misses a working platform is a problem. Any other difference is a note.
    pub fn compare_environments(&mut self) {
        for loader in loaders() {
            let subject = format!("The active {}'s loader", loader.kind);
            let answer = loader.platforms();
            // A program may have the libraries that it lacks here.
            let is_note = matches!(answer, Ok(WorkerReply::NoLoader(_)));
            let message = match answer {
                Ok(WorkerReply::Platforms(seen)) => {
                    self.compare(&loader, &subject, &seen);
                    continue;
                }
                Ok(WorkerReply::NoLoader(why)) => format!("{subject} cannot be opened: {why}."),
                Ok(WorkerReply::Refused(why)) => format!("{subject} lists no platform: {why}."),
                Ok(_) => format!("{subject} corrupted its worker's messages."),
                Err(failure) => format!("{subject} {failure}."),
            };
            let fix = "Reinstall the environment's OpenCL packages, or the driver that fails.";
            let list = if is_note { &mut self.notes } else { &mut self.discovery.problems };
            list.push(problem(loader.file.display(), message, fix));
        }
    }

    fn compare(&mut self, loader: &EnvironmentLoader, subject: &str, seen: &[PlatformIdentity]) {
        let own = &self.discovery.platforms;
        let working = own.iter().filter(|platform| platform.device_count > 0);
        let missed =
            working.filter(|platform| seen.iter().all(|other| other.name != platform.name));
        let missed: BTreeSet<_> = missed.map(|platform| platform.name.clone()).collect();
        let is_own = |platform: &PlatformIdentity| {
            own.iter().any(|own| own.name == platform.name && own.version == platform.version)
        };
        let added = seen.iter().filter(|platform| !is_own(platform));
        let added: BTreeSet<_> =
            added.map(|platform| format!("{} ({})", platform.name, platform.version)).collect();

        let registry = IcdRegistry::read();
        let vendors = loader.conda_vendors.as_ref().filter(|_| registry.redirected_by.is_none());
        let place = vendors.map(|path| format!(" in {}", path.display())).unwrap_or_default();
        let list = |names: BTreeSet<String>| Vec::from_iter(names).join(", ");
        let source = loader.file.display();
        if !missed.is_empty() {
            let effect = match seen {
                [] => format!("finds no driver{place}, so its programs get -1001"),
                _ => format!("finds other drivers{place}"),
            };
            let location = registry.location.join("");
            let message = format!(
                "{subject} {effect}. It misses {}, from {}.",
                list(missed),
                location.display()
            );
            let package = vendors.map_or("", |_| ", or install conda's ocl-icd-system");
            // Not every loader takes a single file in the variable.
            let fix = match registry.location.is_dir() {
                true => format!("Set {VENDORS}={}{package}.", location.display()),
                false => format!("Set {VENDORS} to a directory, with a slash at the end."),
            };
            self.discovery.problems.push(problem(&source, message, fix));
        }
        if !added.is_empty() {
            let message = format!(
                "{subject} finds a driver{place} that {} does not: {}.",
                diagnosis::LOADER,
                list(added)
            );
            let fix = match vendors {
                Some(path) => {
                    format!("To list or benchmark it, set {VENDORS}={}/.", path.display())
                }
                None => format!("To list or benchmark it, name its .icd file in {VENDORS}."),
            };
            self.notes.push(problem(&source, message, fix));
        }
    }
}

impl EnvironmentLoader {
    fn platforms(&self) -> Result<WorkerReply, WorkerFailure> {
        // pyopencl sets this as it is imported, and its loader then adds the drivers in the wheel.
        let home = self.file.ancestors().find(|directory| directory.ends_with("pyopencl"));
        let variables = Vec::from_iter(home.map(|home| ("PYOPENCL_HOME", home.into())));
        let loader = self.file.as_os_str().as_encoded_bytes().to_vec();
        WorkerProcess::start_with(&VisibleDrivers::All, WorkerTask::Discovering, &variables)?
            .request(&WorkerRequest::AskLoader { loader }, None)
    }
}

fn loaders() -> Vec<EnvironmentLoader> {
    let (mut loaders, mut real_files) = (Vec::new(), BTreeSet::new());
    for (variable, kind) in ENVIRONMENTS {
        let Some(prefix) = env::var_os(variable).filter(|value| !value.is_empty()) else {
            continue;
        };
        let (prefix, lib) = (Path::new(&prefix), Path::new(&prefix).join("lib"));
        let mut directories = vec![lib.clone()];
        for packages in environments::package_directories(prefix) {
            directories.extend(["pyopencl/.libs", "pyopencl.libs"].map(|name| packages.join(name)));
        }
        directories.extend(environments::nvidia_libraries(prefix));
        for directory in directories {
            let is_condas = directory == lib && prefix.join("conda-meta").is_dir();
            let conda_vendors = is_condas.then(|| prefix.join("etc/OpenCL/vendors"));
            // The others are links to it, or copies.
            let file = entries(&directory, LOADER_PREFIX)
                .filter(|file| {
                    file.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))
                })
                .max_by_key(|file| file.ends_with(diagnosis::LOADER))
                .filter(|file| file.canonicalize().is_ok_and(|real| real_files.insert(real)));
            loaders.extend(file.map(|file| EnvironmentLoader { kind, file, conda_vendors }));
        }
    }
    loaders
}
