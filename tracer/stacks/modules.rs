//! The executable and the libraries that are loaded now.

use std::ffi::{c_char, c_int};
use std::ops::Range;
use std::{fs, slice};

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const PF_X: u32 = 1;
const NT_GNU_BUILD_ID: usize = 3;

/// An `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    file_offset: usize,
    address: usize,
    physical_address: usize,
    file_bytes: usize,
    bytes: usize,
    alignment: usize,
}

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct PhdrInfo {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    loads: u64,
    unloads: u64,
}

type Visitor<'a> = &'a mut dyn FnMut(&PhdrInfo) -> bool;

#[allow(improper_ctypes, reason = "the visitor is only handed back")]
unsafe extern "C" {
    safe fn dl_iterate_phdr(
        visit: extern "C" fn(&PhdrInfo, usize, &mut Visitor) -> c_int,
        visitor: &mut Visitor,
    ) -> c_int;
}

/// Visits each module until the visitor returns true. None is unloaded meanwhile.
fn visit_until(mut visitor: Visitor) {
    extern "C" fn visit(loaded: &PhdrInfo, _size: usize, visitor: &mut Visitor) -> c_int {
        visitor(loaded).into()
    }
    dl_iterate_phdr(visit, &mut visitor);
}

/// How many libraries the process has unloaded.
pub fn unloads() -> u64 {
    let mut unloads = 0;
    visit_until(&mut |loaded| {
        unloads = loaded.unloads;
        true
    });
    unloads
}

pub struct Module {
    /// What was added to the addresses in its file.
    pub bias: usize,
    pub code: Range<usize>,
    pub build_id: Vec<u8>,
}

/// The modules whose code holds any of the addresses.
pub fn holding(addresses: &[usize]) -> Vec<Module> {
    let mut modules = Vec::new();
    visit_until(&mut |loaded| {
        // SAFETY: the dynamic linker gives that many program headers.
        let all = unsafe { slice::from_raw_parts(loaded.segments, loaded.segment_count.into()) };
        let range = |segment: &Segment| {
            let start = loaded.bias.wrapping_add(segment.address);
            start..start.wrapping_add(segment.bytes)
        };
        let mapped = || all.iter().filter(|segment| segment.kind == PT_LOAD);
        for code in mapped().filter(|segment| segment.flags & PF_X != 0).map(range) {
            if !addresses.iter().any(|address| code.contains(address)) {
                continue;
            }
            let build_id = all.iter().filter(|segment| segment.kind == PT_NOTE).find_map(|notes| {
                let Range { start, end } = range(notes);
                mapped().map(range).find(|it| it.start <= start && end <= it.end)?;
                // SAFETY: the notes lie in a loaded segment.
                build_id(unsafe { slice::from_raw_parts(start as *const u8, notes.bytes) })
            });
            modules.push(Module {
                bias: loaded.bias,
                code,
                build_id: build_id.unwrap_or_default(),
            });
        }
        false
    });
    modules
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

    /// The kernel is asked, since the dynamic linker's name may be relative to a directory that the
    /// program has left, and is empty for the executable.
    pub fn path(&self) -> Option<Vec<u8>> {
        path_at(&fs::read("/proc/self/maps").ok()?, self.code.start)
    }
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
