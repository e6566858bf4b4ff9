//! The private directory of one run, which holds the tracer and the socket that it reports to.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, process};

use anyhow::{bail, ensure};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{geteuid, mkfifo};

use super::directory_users;
use super::listener::RegionListener;
use crate::procfs::ProcDir;
use crate::wire::capture::ALIVE_FILE;
use crate::wire::{LAYER_FILE, MISSED_FILE, NOTES_FILE, Note, PRELOAD_FILE};

pub const TRACER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tracer.so"));
const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
pub const SUPPRESSIONS_FILE: &str = "valgrind.supp";
/// cltop's start time follows it in the name. No process of the run is older than that.
const PREFIX: &str = "cltop-run-";
/// The dynamic linker splits its lists at these, or expands them, and has no way to quote.
const SPECIAL_BYTES: &[u8] = b" :;$";

/// It is removed when dropped, unless a process still has the tracer loaded or due to load: the
/// dynamic linker would complain to each of that process's children. A later run removes it then.
pub struct RunDirectory {
    path: PathBuf,
    /// Tells other cltops that it is in use.
    _lock: File,
    /// Tells the tracers that cltop lives.
    _alive: File,
    /// It stays so, which saves further searches of all processes.
    is_deserted: bool,
}

impl RunDirectory {
    /// Creates it under the first usable parent, and removes stale directories of earlier runs.
    pub fn create() -> anyhow::Result<(Self, RegionListener)> {
        let mut errors = String::new();
        for parent in candidate_parents() {
            remove_stale(&parent);
            match Self::create_in(&parent) {
                Ok(created) => return Ok(created),
                Err(error) => errors += &format!("\n  {}: {error:#}", parent.display()),
            }
        }
        bail!("no directory can hold the tracer; name one in TMPDIR{errors}")
    }

    fn create_in(parent: &Path) -> anyhow::Result<(Self, RegionListener)> {
        // The linker's lists of mapped files have no links in them.
        let parent = parent.canonicalize()?;
        let is_plain =
            !parent.as_os_str().as_bytes().iter().any(|byte| SPECIAL_BYTES.contains(byte));
        ensure!(is_plain, "the dynamic linker cannot take a path with a space, ':', ';' or '$'");
        ensure!(!statvfs(&parent)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");

        let prefix = format!("{PREFIX}{}-", ProcDir::of(process::id()).start_time().unwrap_or(0));
        let mut builder = tempfile::Builder::new();
        let directory = builder.prefix(&prefix).permissions(Permissions::from_mode(0o700));
        let directory = directory.tempdir_in(parent)?;
        let lock = File::open(&directory)?;
        lock.lock()?;
        let inside = |name| directory.path().join(name);
        fs::write(inside(LAYER_FILE), TRACER)?;
        fs::write(inside(PRELOAD_FILE), PRELOAD)?;
        fs::write(inside(SUPPRESSIONS_FILE), include_str!("valgrind.supp"))?;
        File::create(inside(NOTES_FILE))?;
        File::create(inside(MISSED_FILE))?;
        mkfifo(&inside(ALIVE_FILE), Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Opening only for writing would wait for a reader.
        let alive = File::options().read(true).write(true).open(inside(ALIVE_FILE))?;
        let listener = RegionListener::start_in(directory.path())?;
        Ok((
            Self { path: directory.keep(), _lock: lock, _alive: alive, is_deserted: false },
            listener,
        ))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many processes called OpenCL and could not hand over their records.
    pub fn missed_processes(&self) -> u64 {
        fs::metadata(self.path.join(MISSED_FILE)).map_or(0, |file| file.len())
    }

    /// What processes have said about their OpenCL libraries, for [`Note::decode_all`].
    pub fn notes(&self) -> Vec<u8> {
        let (file, mut notes) = (File::open(self.path.join(NOTES_FILE)), Vec::new());
        let _ = file.and_then(|file| file.take(Note::MAX_FILE_BYTES).read_to_end(&mut notes));
        notes
    }

    /// How many processes have the tracer loaded or due to load, whether or not they use OpenCL.
    pub fn users(&self) -> usize {
        if self.is_deserted { 0 } else { users(&self.path) }
    }

    /// Whether a process may yet call OpenCL.
    pub fn is_in_use(&self) -> bool {
        directory_users::is_any_using_or_in_exec(&self.path, started_at(&self.path))
    }

    /// Whether it is certain that no process of the run is left, not even in the middle of `exec`.
    /// Call it once the program has ended.
    pub fn check_deserted(&mut self) -> bool {
        self.is_deserted = !directory_users::may_any_use(&self.path, started_at(&self.path));
        self.is_deserted
    }
}

impl Drop for RunDirectory {
    fn drop(&mut self) {
        remove_if_unused(&self.path, self.users());
    }
}

fn candidate_parents() -> Vec<PathBuf> {
    let bases = xdg::BaseDirectories::new();
    let mut candidate_parents = vec![env::temp_dir()];
    // The last choice: it is removed at logout, and a program under `nohup` outlives it.
    let runtime = bases.get_runtime_directory().ok().cloned();
    let shared = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    candidate_parents.extend(shared.into_iter().chain(bases.get_cache_home()).chain(runtime));
    candidate_parents.dedup();
    candidate_parents
}

fn started_at(directory: &Path) -> u64 {
    let name = directory.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    name.and_then(|name| name.split_once('-')?.0.parse().ok()).unwrap_or(0)
}

fn users(directory: &Path) -> usize {
    directory_users::count(directory, started_at(directory))
}

fn remove_if_unused(directory: &Path, users: usize) {
    if users == 0 {
        // What cannot be removed now is tried again by the next run.
        let _ = fs::remove_dir_all(directory);
    }
}

fn remove_stale(parent: &Path) {
    let entries = parent.canonicalize().and_then(fs::read_dir).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()))
    {
        let directory = entry.path();
        let is_own =
            entry.metadata().is_ok_and(|file| file.is_dir() && file.uid() == geteuid().as_raw());
        // A directory gets the tracer only after its lock.
        if is_own
            && directory.join(LAYER_FILE).exists()
            && File::open(&directory).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            remove_if_unused(&directory, users(&directory));
        }
    }
}
