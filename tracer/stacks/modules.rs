//! The executable and the libraries that are loaded now.

use std::ops::Range;
use std::slice;

use crate::runtime::elf::{self, Object, PT_LOAD};
use crate::runtime::system::{self, getauxval};

const PT_NOTE: u32 = 4;
const PF_X: u32 = 1;
const AT_ENTRY: usize = 9;
const NT_GNU_BUILD_ID: usize = 3;

/// An address in the executable's code.
pub fn entry_point() -> usize {
    getauxval(AT_ENTRY)
}

/// How many libraries the process has unloaded.
pub fn unloads() -> u64 {
    elf::find_map(|loaded| Some(loaded.unloads)).unwrap_or(0)
}

/// The executable's file. It is looked up at once, since the program may forbid that later.
pub struct ProgramPath(Option<Vec<u8>>);

impl Default for ProgramPath {
    fn default() -> Self {
        Self(mapped_path(entry_point()))
    }
}

pub struct Module {
    pub object: Object,
    pub code: Range<usize>,
    pub build_id: Vec<u8>,
}

/// The modules whose code holds any of the addresses, which must stay loaded while they are used.
pub fn holding(addresses: &[usize]) -> Vec<Module> {
    let is_wanted = |code: &Range<usize>| addresses.iter().any(|address| code.contains(address));
    // The search runs on the program's stack, so it allocates nothing and reads no notes.
    let mut found = Vec::with_capacity(addresses.len());
    elf::find_map(|loaded| {
        for (flags, code) in loaded.segments(PT_LOAD) {
            if flags & PF_X != 0 && is_wanted(&code) {
                found.push((*loaded, code));
            }
        }
        None::<()>
    });
    let describe = |(object, code): (Object, _)| {
        let build_id = object.segments(PT_NOTE).find_map(|(_, Range { start, end })| {
            object.segments(PT_LOAD).find(|(_, range)| range.start <= start && end <= range.end)?;
            // SAFETY: the notes lie in a loaded segment.
            build_id(unsafe { slice::from_raw_parts(start as *const u8, end - start) })
        });
        Module { object, code, build_id: build_id.unwrap_or_default() }
    };
    found.into_iter().map(describe).collect()
}

fn build_id(mut notes: &[u8]) -> Option<Vec<u8>> {
    loop {
        let (words, _) = notes.split_off(..12)?.as_chunks();
        let [name_bytes, value_bytes, kind] =
            [0, 1, 2].map(|at| u32::from_ne_bytes(words[at]) as usize);
        let name = notes.split_off(..name_bytes.next_multiple_of(4))?;
        let value = notes.split_off(..value_bytes.next_multiple_of(4))?;
        if (name, kind) == (b"GNU\0", NT_GNU_BUILD_ID) {
            return Some(value[..value_bytes].to_vec());
        }
    }
}

impl Module {
    pub fn holds(&self, address: usize) -> bool {
        self.code.contains(&address)
    }

    pub fn is_tracer(&self) -> bool {
        self.holds(unloads as fn() -> u64 as usize)
    }

    /// The dynamic linker's name is empty for the executable. The kernel is asked about a name that
    /// depends on the working directory or on a descriptor, since those may have changed. It is
    /// also asked after an attach, since cltop cannot follow a container's links.
    pub fn path(&self, program: &ProgramPath) -> Option<Vec<u8>> {
        let name = self.object.file().to_bytes();
        let is_lasting = name.starts_with(b"/")
            && !name.starts_with(b"/proc/")
            && !name.starts_with(b"/dev/fd/");
        match name {
            _ if self.holds(entry_point()) => program.0.clone(),
            _ if is_lasting && !system::is_injected() => Some(name.to_vec()),
            _ => mapped_path(self.code.start),
        }
    }
}

fn mapped_path(address: usize) -> Option<Vec<u8>> {
    path_at(&system::read_file("/proc/self/maps".as_ref())?, address)
}

fn path_at(maps: &[u8], address: usize) -> Option<Vec<u8>> {
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        let path = fields.nth(4)?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        ((start?..end?).contains(&address) && !path.is_empty()).then(|| path.to_vec())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_have_spaces_or_be_gone() {
        let maps = b"1000-2000 r-xp 00000000 08:01 12     /opt/my app/sim (deleted)\n\
                     2000-3000 r-xp 00000000 00:00 0 \n";
        assert_eq!(path_at(maps, 0x1fff).unwrap(), b"/opt/my app/sim");
        assert_eq!(path_at(maps, 0x2000), None);
    }

    #[test]
    fn the_build_id_is_found_among_notes_and_never_past_their_end() {
        let note = |kind: u32, value: &[u8; 4]| {
            [[4, 3, kind].map(u32::to_ne_bytes).as_flattened(), b"GNU\0", value].concat()
        };
        let notes = [note(1, b"abi\0"), note(3, b"xyz\0")].concat();
        assert_eq!(build_id(&notes).unwrap(), b"xyz");
        assert!((0..notes.len()).all(|cut| build_id(&notes[..cut]).is_none()));
    }
}
