//! A program or library as the dynamic linker has loaded it: its symbols and its bindings.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;

use super::side_stack;
use super::system::{PROT_READ, PROT_READ_WRITE, getpagesize, mprotect};

pub const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const PF_W: u32 = 2;
const PF_R: u32 = 4;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STT_FUNC: u8 = 2;

/// The relocations that store a symbol's address: in data, in the GOT and for the PLT.
const ADDRESS_RELOCATIONS: [u32; 3] =
    if cfg!(target_arch = "aarch64") { [257, 1025, 1026] } else { [1, 6, 7] };

unsafe extern "C" {
    fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&Object, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;

}

/// The start of a `dl_phdr_info`. It is valid while the object stays loaded.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Object {
    pub bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    /// How many objects the process has ever loaded, and unloaded.
    pub loads: u64,
    pub unloads: u64,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    _offset: usize,
    address: usize,
    _physical_address: usize,
    _file_bytes: usize,
    bytes: usize,
    _alignment: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Symbol {
    name: u32,
    info: u8,
    _visibility: u8,
    section: u16,
    pub value: usize,
    bytes: usize,
}

#[repr(C)]
struct Relocation {
    offset: usize,
    info: u64,
    _addend: isize,
}

/// Visits the objects in the order of loading, until `visit` gives a value. It holds the linker's
/// lock, so `visit` must not load any.
pub fn find_map<T, F: FnMut(&Object) -> Option<T>>(visit: F) -> Option<T> {
    unsafe extern "C" fn step<T, F: FnMut(&Object) -> Option<T>>(
        object: &Object,
        _size: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: it points to the pair below.
        let (visit, found) = unsafe { &mut *search.cast::<(F, Option<T>)>() };
        *found = visit(object);
        found.is_some().into()
    }
    let mut search = (visit, None);
    // SAFETY: `step` gets the pair whose type it was made for.
    side_stack::leave(|| unsafe { dl_iterate_phdr(step::<T, F>, (&raw mut search).cast()) });
    search.1
}

/// Runs `body`, which must neither unwind nor load an object, under the linker's lock.
pub fn while_none_unloads<R>(mut body: impl FnMut() -> R) -> Option<R> {
    find_map(|_| Some(body()))
}

impl Object {
    /// Empty for the program.
    pub fn file(&self) -> &CStr {
        // SAFETY: the linker gives a C string.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// The flags and addresses of each segment of a kind.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (u32, Range<usize>)> {
        // SAFETY: the linker gives that many.
        let segments = unsafe { slice::from_raw_parts(self.segments, self.segment_count.into()) };
        segments.iter().filter(move |segment| segment.kind == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.address);
            (segment.flags, start..start + segment.bytes)
        })
    }

    /// The word in which the dynamic section holds the value for `tag`.
    fn entry(&self, tag: usize) -> Option<&usize> {
        let section = self.segments(PT_DYNAMIC).next()?.1.start as *const [usize; 2];
        // SAFETY: a dynamic section is (tag, value) pairs up to a tag of 0.
        let entries = (0..).map(|at| unsafe { &*section.add(at) });
        let mut entries = entries.take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| &entry[1])
    }

    fn table<T>(&self, tag: usize) -> Option<*const T> {
        // The linker relocates these entries only where the section is writable.
        let is_relocated = self.segments(PT_DYNAMIC).next()?.0 & PF_W != 0;
        let bias = if is_relocated { 0 } else { self.bias };
        Some(self.entry(tag)?.wrapping_add(bias) as *const T)
    }

    /// The positions of the symbols that may have a name with this GNU hash, or of the last few.
    fn chain(&self, hash: Option<u32>) -> Option<Range<usize>> {
        // SAFETY: these are the layouts of the two kinds of hash table, which the linker trusts too.
        unsafe {
            let Some(header) = self.table::<u32>(DT_GNU_HASH) else {
                return Some(0..*self.table::<u32>(DT_HASH)?.add(1) as usize);
            };
            let [count, first, filter_words] = [0, 1, 2].map(|at| *header.add(at) as usize);
            let buckets = slice::from_raw_parts(header.add(4 + 2 * filter_words), count);
            let start = match hash {
                Some(hash) => buckets[(hash as usize).checked_rem(count)?],
                None => *buckets.iter().max()?,
            } as usize;
            let hashes = buckets.as_ptr().add(count);
            let is_last = |at: &usize| *hashes.add(at - first) & 1 != 0;
            (start >= first.max(1)).then(|| Some(start..(start..).find(is_last)? + 1))?
        }
    }

    fn symbol(&self, position: usize) -> Option<&Symbol> {
        // SAFETY: positions come from the object's own tables.
        Some(unsafe { &*self.table::<Symbol>(DT_SYMTAB)?.add(position) })
    }

    pub fn name_of(&self, symbol: &Symbol) -> Option<&[u8]> {
        let name = self.table::<c_char>(DT_STRTAB)?.wrapping_add(symbol.name as usize);
        // SAFETY: a symbol's name is an offset into the string table.
        Some(unsafe { CStr::from_ptr(name) }.to_bytes())
    }

    /// The address of a function that this object itself defines and exports.
    pub fn function(&self, name: &str) -> Option<usize> {
        let symbol = self.definition(name).filter(|symbol| symbol.info & 0xf == STT_FUNC)?;
        Some(self.bias.wrapping_add(symbol.value))
    }

    /// The addresses of a function or variable that this object itself defines and exports.
    pub fn export(&self, name: &str) -> Option<Range<usize>> {
        let symbol = self.definition(name)?;
        let start = self.bias.wrapping_add(symbol.value);
        Some(start..start + symbol.bytes)
    }

    fn definition(&self, name: &str) -> Option<&Symbol> {
        let hash = name
            .bytes()
            .fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let mut symbols = self.chain(Some(hash))?.filter_map(|position| self.symbol(position));
        symbols.find(|symbol| symbol.section != 0 && self.name_of(symbol) == Some(name.as_bytes()))
    }

    pub fn symbols(&self) -> Option<&[Symbol]> {
        // SAFETY: the last chain ends the table.
        Some(unsafe { slice::from_raw_parts(self.table(DT_SYMTAB)?, self.chain(None)?.end) })
    }

    /// Has the linker look symbols up in an edited copy of the table. The original may share its
    /// pages with code, which hardened systems do not let a process write to.
    pub fn replace_symbols(&self, symbols: &'static [Symbol]) -> Option<()> {
        let (entry, old) = (self.entry(DT_SYMTAB)?, self.table::<Symbol>(DT_SYMTAB)?);
        let value = entry.wrapping_sub(old as usize).wrapping_add(symbols.as_ptr() as usize);
        self.write(std::ptr::from_ref(entry) as usize, value)
    }

    /// Each word that the linker fills with a symbol's address: the slot, its value and the symbol.
    pub fn bindings(&self) -> impl Iterator<Item = (usize, usize, &Symbol)> {
        let relocations = |start, bytes| {
            let count = self.entry(bytes)? / size_of::<Relocation>();
            // SAFETY: the dynamic section gives the table's start and size.
            Some(unsafe { slice::from_raw_parts(self.table::<Relocation>(start)?, count) })
        };
        // Most have no symbol, and those come first.
        let relative = self.entry(DT_RELACOUNT).copied().unwrap_or(0);
        let data = relocations(DT_RELA, DT_RELASZ).and_then(|all| all.get(relative..));
        let all = [data, relocations(DT_JMPREL, DT_PLTRELSZ)].into_iter().flatten().flatten();
        let symbols = self.table::<Symbol>(DT_SYMTAB);
        all.filter(|entry| ADDRESS_RELOCATIONS.contains(&(entry.info as u32))).filter_map(
            move |entry| {
                let slot = self.bias.wrapping_add(entry.offset);
                // SAFETY: the linker has written that word, from that symbol.
                unsafe {
                    let symbol = &*symbols?.add((entry.info >> 32) as usize);
                    Some((slot, (slot as *const usize).read_unaligned(), symbol))
                }
            },
        )
    }

    /// Writes a word of the object's data, which the linker may have made read-only.
    pub fn write(&self, slot: usize, value: usize) -> Option<()> {
        self.segments(PT_LOAD).find(|(flags, range)| flags & PF_W != 0 && range.contains(&slot))?;
        slot.is_multiple_of(size_of::<usize>()).then_some(())?;
        let page_bytes = getpagesize() as usize;
        let page = |address: usize| address & !(page_bytes - 1);
        let is_protected = (self.segments(PT_GNU_RELRO))
            .any(|(_, range)| (page(range.start)..page(range.end)).contains(&slot));
        // SAFETY: the word is aligned and in the object's data, whose protection is put back.
        unsafe {
            let allow = |access| !is_protected || mprotect(page(slot), page_bytes, access) == 0;
            allow(PROT_READ_WRITE).then_some(())?;
            AtomicUsize::from_ptr(slot as *mut usize).store(value, Release);
            allow(PROT_READ);
        }
        Some(())
    }

    /// The first C string among the object's constants that contains `part`.
    pub fn text_with(&self, part: &str) -> Option<&[u8]> {
        let constants = self.segments(PT_LOAD).filter(|(flags, _)| flags & (PF_R | PF_W) == PF_R);
        // SAFETY: the segment is mapped, and nobody writes to it.
        let bytes =
            |range: Range<usize>| unsafe { slice::from_raw_parts(range.start as _, range.len()) };
        let mut texts = constants.flat_map(|(_, range)| bytes(range).split(|&byte: &u8| byte == 0));
        texts.find(|text| text.windows(part.len()).any(|window| window == part.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::system;

    #[test]
    fn functions_and_texts_are_found_in_the_object_that_has_them() {
        let (libc, address) =
            find_map(|object| Some((*object, object.function("qsort")?))).unwrap();
        assert!(libc.file().to_bytes().ends_with(b"libc.so.6"));
        assert_eq!(Some(address), system::global_symbol(c"qsort"));
        assert_eq!([libc.function("stdout"), libc.function("qsort_")], [None, None]);
        let names: Vec<_> =
            libc.symbols().unwrap().iter().flat_map(|symbol| libc.name_of(symbol)).collect();
        assert!(names.contains(&&b"qsort"[..]) && names.contains(&&b"stdout"[..]));
        assert_eq!(libc.text_with("uch file or dir"), Some(&b"No such file or directory"[..]));
    }
}
