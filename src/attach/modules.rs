//! The executable and libraries of another process, read from its memory. Their files may be in
//! another mount namespace, or have been replaced since. All that is read is untrusted.

use std::ops::Range;

use super::target::Target;
use crate::procfs::Mapping;

const PAGE: u64 = 4096;
const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;
const PF_X: u32 = 1;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const MAX_SEGMENTS: u64 = 64;
const MAX_DYNAMIC_ENTRIES: u64 = 1024;
const MAX_CHAIN: usize = 1024;

pub struct Module {
    /// Its file's name, without the directory.
    pub name: String,
    /// What was added to the addresses in its file.
    bias: u64,
    pub code: Range<u64>,
    /// The rest of the code's last page, if no segment has it. It is executable, and nothing uses it.
    pub padding: Range<u64>,
    /// Its `.eh_frame_hdr`.
    pub unwind_index: Option<u64>,
    strings: u64,
    symbols: u64,
    gnu_hash: Option<u64>,
    sysv_hash: Option<u64>,
}

/// Devices' mappings are never executable, and so are never read.
pub fn modules(target: &Target, mappings: &[Mapping]) -> Vec<Module> {
    let code = mappings
        .iter()
        .enumerate()
        .filter(|(_, mapping)| mapping.is_executable && !mapping.path.is_empty());
    let mut starts: Vec<_> = code
        .filter_map(|(at, code)| {
            mappings[..=at].iter().rfind(|mapping| mapping.offset == 0 && mapping.path == code.path)
        })
        .collect();
    starts.dedup();
    starts.into_iter().filter_map(|start| Module::read(target, start)).collect()
}

struct Segment {
    kind: u32,
    flags: u32,
    addresses: Range<u64>,
}

fn segments(target: &Target, start: u64) -> Option<Vec<Segment>> {
    let header: [u64; 8] = target.read(start).ok()?;
    header[0].to_le_bytes().starts_with(b"\x7fELF\x02").then_some(())?;
    let (table, count) = (start.wrapping_add(header[4]), header[7] & 0xffff);
    let segment = |index| {
        let [kind_and_flags, _offset, address, _physical, _file_bytes, bytes, _alignment] =
            target.read::<[u64; 7]>(table.wrapping_add(index * 56)).ok()?;
        let (kind, flags) = (kind_and_flags as u32, (kind_and_flags >> 32) as u32);
        Some(Segment { kind, flags, addresses: address..address.checked_add(bytes)? })
    };
    (0..count.min(MAX_SEGMENTS)).map(segment).collect()
}

impl Module {
    fn read(target: &Target, start: &Mapping) -> Option<Self> {
        let segments = segments(target, start.range.start)?;
        let of_kind = |kind| segments.iter().filter(move |segment| segment.kind == kind);
        let bias = start
            .range
            .start
            .checked_sub(of_kind(PT_LOAD).next()?.addresses.start & !(PAGE - 1))?;
        let executable = || of_kind(PT_LOAD).filter(|segment| segment.flags & PF_X != 0);
        let code = executable().next()?.addresses.start..executable().next_back()?.addresses.end;
        let page_end = code.end.checked_next_multiple_of(PAGE)?;
        let is_shared =
            of_kind(PT_LOAD).any(|segment| (code.end..page_end).contains(&segment.addresses.start));
        let placed =
            |range: Range<u64>| Some(bias.checked_add(range.start)?..bias.checked_add(range.end)?);

        let dynamic = placed(of_kind(PT_DYNAMIC).next()?.addresses.clone())?;
        let count = ((dynamic.end - dynamic.start) / 16).min(MAX_DYNAMIC_ENTRIES);
        let mut entries = vec![[0u64; 2]; count as usize];
        target.read_into(dynamic.start, bytemuck::cast_slice_mut(&mut entries)).ok()?;
        // The dynamic linker adds the bias in place, unless the section is read-only.
        let table = |tag| {
            let &[_, address] =
                entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?;
            if address < bias { bias.checked_add(address) } else { Some(address) }
        };
        Some(Self {
            name: start.path.rsplit('/').next()?.to_owned(),
            bias,
            padding: placed(code.end..if is_shared { code.end } else { page_end })?,
            code: placed(code)?,
            unwind_index: of_kind(PT_GNU_EH_FRAME)
                .next()
                .and_then(|segment| bias.checked_add(segment.addresses.start)),
            strings: table(DT_STRTAB)?,
            symbols: table(DT_SYMTAB)?,
            gnu_hash: table(DT_GNU_HASH),
            sysv_hash: table(DT_HASH),
        })
    }

    /// The address of a function that it defines.
    pub fn function(&self, target: &Target, name: &str) -> Option<u64> {
        self.symbol(target, name).filter(|address| self.code.contains(address))
    }

    /// The address of a symbol that it defines.
    pub fn symbol(&self, target: &Target, name: &str) -> Option<u64> {
        let candidates = match self.gnu_hash {
            Some(table) => gnu_chain(target, table, name),
            None => sysv_chain(target, self.sysv_hash?, name),
        };
        candidates?.into_iter().find_map(|index| {
            let entry = self.symbols.wrapping_add(u64::from(index) * 24);
            let [head, value, _size] = target.read::<[u64; 3]>(entry).ok()?;
            let (name_at, section) = (self.strings.wrapping_add(head & 0xffff_ffff), head >> 48);
            (section != 0 && target.read_text(name_at, name.len() + 1) == name.as_bytes())
                .then(|| self.bias.wrapping_add(value))
        })
    }
}

fn word(target: &Target, table: u64, index: u64) -> Option<u32> {
    target.read(table.wrapping_add(index * 4)).ok()
}

/// The indices of the symbols that may have this name.
fn gnu_chain(target: &Target, table: u64, name: &str) -> Option<Vec<u32>> {
    let hash = object::elf::gnu_hash(name.as_bytes());
    let [buckets, first_symbol, filter_words, _shift] = target.read::<[u32; 4]>(table).ok()?;
    let first_bucket = 4 + 2 * u64::from(filter_words);
    let first = word(target, table, first_bucket + u64::from(hash.checked_rem(buckets)?))?;
    let mut matches = Vec::new();
    for index in (first..u32::MAX).take(MAX_CHAIN) {
        let link = first_bucket + u64::from(buckets) + u64::from(index.checked_sub(first_symbol)?);
        let link = word(target, table, link)?;
        matches.extend((link | 1 == hash | 1).then_some(index));
        if link & 1 == 1 {
            break;
        }
    }
    Some(matches)
}

fn sysv_chain(target: &Target, table: u64, name: &str) -> Option<Vec<u32>> {
    let buckets = word(target, table, 0)?;
    let bucket = object::elf::hash(name.as_bytes()).checked_rem(buckets)?;
    let next = |&index: &u32| word(target, table, 2 + u64::from(buckets) + u64::from(index));
    let chain = std::iter::successors(word(target, table, 2 + u64::from(bucket)), next);
    Some(chain.take_while(|&index| index != 0).take(MAX_CHAIN).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_found_where_the_dynamic_linker_finds_them_and_damage_is_survived() {
        let target = Target::open(std::process::id()).unwrap();
        let mappings = target.proc.mappings().unwrap();
        let found = modules(&target, &mappings);
        let libc = found.iter().find(|module| module.name.starts_with("libc.so")).unwrap();
        assert_eq!(libc.function(&target, "getpid"), Some(libc::getpid as *const () as u64));
        assert_eq!([libc.function(&target, "getpi"), libc.function(&target, "stdout")], [None; 2]);

        // The vDSO is a whole library in a few pages.
        let vdso = mappings.iter().find(|mapping| mapping.path == "[vdso]").unwrap();
        let (mut original, mut random) = (vec![0; 4096], fastrand::Rng::with_seed(12));
        target.read_into(vdso.range.start, &mut original).unwrap();
        let mut survivors = 0;
        for _ in 0..500 {
            let mut copy = original.clone();
            (0..40).for_each(|_| {
                copy[random.usize(8..2048)] = random.choice([0, 1, 0x7f, 0xff]).unwrap()
            });
            let start = copy.as_ptr() as u64;
            let mapping = Mapping {
                range: start..start + 4096,
                is_executable: true,
                offset: 0,
                path: "copy".into(),
            };
            let module = Module::read(&target, &mapping);
            survivors += usize::from(
                module.and_then(|module| module.symbol(&target, "__vdso_clock_gettime")).is_some(),
            );
        }
        assert!((1..500).contains(&survivors), "{survivors}");
    }
}
