//! Fuzzes the reading of a region, from its bytes through to the store and the summary.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::process_reader::ProcessReader;
use super::records::device_map::DeviceMap;
use super::records::mapped_region::MappedRegion;
use crate::formats::json;
use crate::report::summary;
use crate::store::Store;
use crate::wire::{Field, MAGIC, Record, Region, RingWriter};

fn memory_file(size: usize, seals: SealFlag) -> File {
    let file = File::from(memfd_create("test", MFdFlags::MFD_ALLOW_SEALING).unwrap());
    file.set_len(size as u64).unwrap();
    fcntl(&file, FcntlArg::F_ADD_SEALS(seals)).unwrap();
    file
}

#[test]
fn a_file_that_is_short_or_could_shrink_is_refused() {
    let size = size_of::<Region>();
    assert!(MappedRegion::new(&memory_file(size, SealFlag::F_SEAL_SHRINK)).is_ok());
    assert!(MappedRegion::new(&memory_file(size - 1, SealFlag::F_SEAL_SHRINK)).is_err());
    assert!(MappedRegion::new(&memory_file(size, SealFlag::F_SEAL_GROW)).is_err());
}

/// Bytes that decode as a record. Most numbers are small, so that records refer to each other,
/// and the rest are extreme. It knows no record's layout, so it covers new ones too.
fn any_record(random: &mut Rng) -> Vec<u8> {
    loop {
        let mut bytes = Vec::new();
        random.u64(..64).put(&mut bytes);
        for _ in 0..40 {
            if Record::decode(&bytes).is_some() {
                return bytes;
            }
            match random.u8(..8) {
                0 => u64::MAX.put(&mut bytes),
                1 => (random.u64(..) >> random.u32(..64)).put(&mut bytes),
                _ => random.u64(..3).put(&mut bytes),
            }
        }
    }
}

/// Calls `write` on a region repeatedly, and reads the region after each call.
fn read_back(seed: u64, write: impl Fn(&mut Rng, &File, &Region, &mut RingWriter)) -> Store {
    let file = memory_file(size_of::<Region>(), SealFlag::F_SEAL_SHRINK);
    let (region, mut writer) = (MappedRegion::new(&file).unwrap(), RingWriter::default());
    region.magic.store(MAGIC, Relaxed);
    let mut traced = ProcessReader::new(1, MappedRegion::new(&file).unwrap());
    let (mut random, mut devices, mut store) =
        (Rng::with_seed(seed), DeviceMap::new(Vec::new()), Store::new());
    for turn in 0..=20 {
        write(&mut random, &file, &region, &mut writer);
        if turn == 20 {
            traced.end(None);
        }
        let mut events = Vec::new();
        while traced.read(&mut devices, &mut events) {}
        store.apply(events);
    }
    store.tick(u64::MAX / 2);
    store.set_findings(crate::analysis::findings::find(store.snapshot()), Vec::new());
    assert!(!summary::text(store.snapshot()).contains('\x1b'));
    json::write(Vec::new(), store.snapshot()).unwrap();
    store
}

fn push_records(random: &mut Rng, _: &File, region: &Region, writer: &mut RingWriter) {
    for _ in 0..60 {
        writer.push(&region.ring, 8, |out| out.extend(any_record(random)));
    }
}

#[test]
fn records_of_any_content_reach_the_store_without_a_panic() {
    // Few seeds get as far as a timed kernel, and each change to a record changes which.
    let (mut seed, mut has_timed_kernel) = (0, false);
    while seed < 12 || !has_timed_kernel {
        assert!(seed < 200, "no record reached a kernel's times");
        let store = read_back(seed, push_records);
        assert!(!store.snapshot().processes[0].is_running());
        has_timed_kernel |=
            store.snapshot().kernels.iter().any(|kernel| kernel.timed + kernel.rejected > 0);
        seed += 1;
    }
}

#[test]
fn scribbling_anywhere_is_outlived_and_reported() {
    let ring = std::mem::offset_of!(Region, ring) as u64;
    let series = std::mem::offset_of!(Region, series) as u64;
    for seed in 0..8 {
        let store = read_back(seed, |random, file, region, writer| {
            push_records(random, file, region, writer);
            for start in [0, series, ring] {
                let junk: Vec<_> = (0..random.usize(..64)).map(|_| random.u8(..)).collect();
                file.write_all_at(&junk, start + (random.u64(..4096) >> random.u32(..8))).unwrap();
            }
        });
        let snapshot = store.snapshot();
        assert!(snapshot.dropped_records > 0 && snapshot.processes[0].memory_incomplete);
        assert!(snapshot.problems.iter().any(|problem| problem.message.contains("wrote over")));
    }
}
