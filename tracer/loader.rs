//! Finds the `libOpenCL.so.1` that the dynamic linker would have chosen without the tracer.
//!
//! Asking for it by name would give the tracer itself, so the linker's search is repeated: the
//! asking object's own directories and `LD_LIBRARY_PATH`, the linker's cache, the system's directories.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, ptr};

use crate::system::{self, RTLD_LAZY};
use crate::wire::{ALIAS_FILE, LAYER_FILE, LOADER_FILE};

/// Python wheels rename the loader that they bundle, to `libOpenCL-<hash>.so.1`.
const ANY_LOADER: &[u8] = b"libOpenCL";
const RTLD_DI_LINKMAP: c_int = 2;
const RTLD_DI_SERINFO: c_int = 4;
const RTLD_DI_SERINFOSIZE: c_int = 5;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;

/// The start of a `link_map`. In glibc, its address is also the object's handle.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: *const [usize; 2],
    next: *mut LinkMap,
}

pub fn open() -> Option<*mut c_void> {
    let own = system::pin(&system::library_at(open as *const () as usize)?);
    let (asking_object, linked_name) = asking_object();
    // The tracer is preloaded, so it also gets the calls that were meant for a bundled loader.
    let is_taken_over =
        |name: &&CStr| [LOADER_FILE, ALIAS_FILE].map(str::as_bytes).contains(&name.to_bytes());
    let bundled = linked_name.filter(|name| !is_taken_over(name)).map(system::pin);
    if let Some(bundled) = bundled.filter(|library| !library.is_null()) {
        return Some(bundled);
    }
    let own_directories = search_path(own);
    let is_own = |directory: &PathBuf| directory.join(LAYER_FILE).exists();
    // The tracer's RUNPATH is its own directory, and only the system's come after a RUNPATH.
    let system_count =
        own_directories.iter().rev().take_while(|directory| !is_own(directory)).count();
    let mut directories = search_path(asking_object);
    directories.retain(|directory| !is_own(directory));
    let (first, last) = directories.split_at(directories.len().saturating_sub(system_count));

    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let alias = CString::new(ALIAS_FILE).ok()?;
    let has_alias = !system::pin(&alias).is_null();
    let wants_alias = linked_name.map_or(has_alias, |name| name == &*alias);
    let names = if wants_alias { [ALIAS_FILE, LOADER_FILE] } else { [LOADER_FILE, ALIAS_FILE] };
    names.into_iter().find_map(|name| {
        let inside = |directory: &PathBuf| directory.join(name);
        let files = first.iter().map(inside).chain(cached(&cache, name));
        files.chain(last.iter().map(inside)).filter(|file| file.exists()).find_map(|file| {
            let file = CString::new(file.into_os_string().into_vec()).ok()?;
            // SAFETY: this is the library that the program asked for.
            let library = unsafe { system::dlopen(file.as_ptr(), RTLD_LAZY) };
            (!library.is_null() && library != own).then_some(library)
        })
    })
}

/// The first object that links OpenCL and the name that it links, or else the program.
fn asking_object() -> (*mut c_void, Option<&'static CStr>) {
    // SAFETY: a null name opens the program, and the linker's list ends in null.
    unsafe {
        let program = system::dlopen(ptr::null(), RTLD_LAZY);
        let mut object: *mut LinkMap = ptr::null_mut();
        system::dlinfo(program, RTLD_DI_LINKMAP, (&raw mut object).cast());
        while let Some(map) = object.as_ref() {
            if let Some(name) = linked_loader(map).filter(|_| !is_own_alias(map)) {
                return (object.cast(), Some(name));
            }
            object = map.next;
        }
        (program, None)
    }
}

fn is_own_alias(object: &LinkMap) -> bool {
    // SAFETY: an object's name is a C string.
    path(unsafe { CStr::from_ptr(object.name) }).with_file_name(LAYER_FILE).exists()
}

fn linked_loader(object: &LinkMap) -> Option<&CStr> {
    // SAFETY: a dynamic section is (tag, value) pairs up to a tag of 0.
    let entries = (0..).map_while(|at| unsafe { object.dynamic.wrapping_add(at).as_ref() });
    let entries = entries.take_while(|[tag, _]| *tag != 0);
    let values =
        |wanted| entries.clone().filter(move |[tag, _]| *tag == wanted).map(|pair| pair[1]);
    let strings = values(DT_STRTAB).next()?;
    // The linker relocates this entry only where the section is writable.
    let strings = if strings < object.bias { strings + object.bias } else { strings };
    values(DT_NEEDED).find_map(|offset| {
        // SAFETY: the value is an offset into the string table.
        let needed = unsafe { CStr::from_ptr((strings + offset) as *const c_char) };
        needed.to_bytes().starts_with(ANY_LOADER).then_some(needed)
    })
}

/// The directories in which the linker looks for an object's libraries.
fn search_path(object: *mut c_void) -> Vec<PathBuf> {
    // A `Dl_serinfo` is (bytes, count), then a (name, flags) for each directory, then the names.
    let mut header = [0usize; 4];
    // SAFETY: the first request gives the size for the second, whose names point into `list`.
    unsafe {
        if object.is_null()
            || system::dlinfo(object, RTLD_DI_SERINFOSIZE, header.as_mut_ptr().cast()) != 0
        {
            return Vec::new();
        }
        let [bytes, count, ..] = header;
        let mut list = vec![[bytes, count]; bytes / size_of::<[usize; 2]>() + 1];
        if system::dlinfo(object, RTLD_DI_SERINFO, list.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let names = list[1..=count].iter().map(|&[name, _]| CStr::from_ptr(name as *const c_char));
        names.map(path).collect()
    }
}

fn path(name: &CStr) -> PathBuf {
    Path::new(OsStr::from_bytes(name.to_bytes())).to_owned()
}

/// The files that the linker's cache lists for `name`, in its order of preference.
fn cached(cache: &[u8], name: &str) -> Vec<PathBuf> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    const HEADER_BYTES: usize = 48;
    const ENTRY_BYTES: usize = 24;
    // Before glibc 2.32, a table in an older format comes first.
    let start = cache.windows(MAGIC.len()).position(|bytes| bytes == MAGIC);
    let cache = &cache[start.unwrap_or(cache.len())..];
    let number = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at: usize| CStr::from_bytes_until_nul(cache.get(number(at)?..)?).ok();
    (0..number(MAGIC.len()).unwrap_or(0))
        .map(|entry| HEADER_BYTES + entry * ENTRY_BYTES)
        .map_while(|entry| Some((text(entry + 4)?, text(entry + 8)?)))
        .filter(|(key, _)| key.to_bytes() == name.as_bytes())
        .map(|(_, file)| path(file))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_gives_the_c_library_and_a_damaged_one_no_panic() {
        let mut cache = fs::read("/etc/ld.so.cache").unwrap();
        let files = cached(&cache, "libc.so.6");
        assert!(!files.is_empty() && files.iter().all(|file| file.exists()), "{files:?}");
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            cache[random.usize(20..200)] = random.u8(..);
            assert!(cached(&cache[..random.usize(..cache.len())], "libnone.so").is_empty());
        }
    }
}
