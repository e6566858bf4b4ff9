//! The sequences that measure addresses, against figures worked out by hand and by plain sets.

use std::collections::BTreeSet;

use super::warp::{LOCAL_WINDOW, Lanes, PRIVATE_WINDOW, Warp};
use super::{facts, module_with, rewritten};
use crate::protocol::{Counts, Traffic};

/// With and without `match.any`.
const TARGETS: [&str; 2] = ["sm_90", "sm_52"];
const TYPES: [(u64, &str); 5] = [(1, "u8"), (2, "u16"), (4, "f32"), (8, "v2.f32"), (16, "v4.f32")];

/// Runs an access to `[%rd1]`. `%p1` is true in the lanes of `guard`.
fn measure(access: &str, active: u32, guard: u32, address: impl Fn(u64) -> u64) -> Counts {
    let [new, old] = TARGETS.map(|target| {
        let (module, tally) = rewritten(&module_with(target, access), &facts("tested"));
        let mut warp = Warp::new(active, &tally);
        warp.set("%rd1", &address);
        warp.set("%p1", |lane| u64::from(guard) >> lane & 1);
        warp.count(&module, &tally).places[0].1
    });
    assert_eq!(new, old, "{access}");
    new
}

fn in_full_warp(access: &str, address: impl Fn(u64) -> u64) -> Counts {
    measure(access, u32::MAX, 0, address)
}

#[test]
fn global_accesses_count_their_sectors_and_lines() {
    let figures = |offset, address: fn(u64) -> u64| {
        let access = format!("ld.global.nc.f32 %f1, [%rd1+{offset}];");
        let loads = in_full_warp(&access, address).global.loads;
        assert_eq!((loads.requests, loads.lanes, loads.bytes), (1, 32, 128));
        (loads.sectors, loads.cache_lines, loads.least_sectors)
    };
    assert_eq!(figures(0, |lane| 4 * lane), (4, 1, 4));
    assert_eq!(figures(-4, |lane| 1024 + 4 * lane), (5, 2, 4));
    assert_eq!(figures(0, |lane| 132 * lane), (32, 32, 4));
    assert_eq!(figures(0, |_| 64), (1, 1, 1));
}

#[test]
fn local_accesses_count_conflicts_and_not_broadcasts() {
    let passes = |kind, address: fn(u64) -> u64| {
        let loads = in_full_warp(&format!("ld.shared.{kind} %f1, [%rd1];"), address).local.loads;
        (loads.wavefronts, loads.least_wavefronts)
    };
    assert_eq!(passes("f32", |lane| 4 * lane), (1, 1));
    assert_eq!(passes("f32", |lane| 8 * lane), (2, 1));
    assert_eq!(passes("f32", |lane| 128 * lane), (32, 1));
    assert_eq!(passes("f32", |lane| 132 * lane), (1, 1));
    assert_eq!(passes("f32", |_| 40), (1, 1));
    assert_eq!(passes("u8", |lane| lane), (1, 1));
    assert_eq!(passes("f64", |lane| 8 * lane), (2, 2));
    assert_eq!(passes("f64", |lane| 8 * (lane / 2)), (1, 1));
    assert_eq!(passes("v4.f32", |lane| 16 * lane), (4, 4));
    assert_eq!(passes("v4.f32", |lane| 32 * lane), (8, 4));
    assert_eq!(passes("v4.f32", |lane| 16 * (lane % 2)), (2, 2));
}

#[test]
fn private_memory_is_coalesced_when_the_lanes_use_one_index() {
    let figures = |address: fn(u64) -> u64| {
        let stores = in_full_warp("st.local.v2.f32 [%rd1], {%f1, %f2};", address).private.stores;
        (stores.sectors, stores.cache_lines, stores.least_sectors)
    };
    assert_eq!(figures(|_| 8), (8, 2, 8));
    assert_eq!(figures(|lane| 8 * (lane % 2)), (16, 4, 8));
}

#[test]
fn constant_memory_serves_each_address_in_turn() {
    let loads = in_full_warp("ld.const.f32 %f1, [%rd1];", |lane| 4 * (lane % 8)).constant.loads;
    assert_eq!((loads.wavefronts, loads.least_wavefronts), (8, 1));
}

#[test]
fn atomics_count_the_lanes_that_share_an_address() {
    let global = in_full_warp("red.global.add.u32 [%rd1], 1;", |lane| 4 * (lane % 5)).global;
    let local = in_full_warp("atom.shared.add.u32 %r1, [%rd1], 1;", |_| 4).local;
    assert_eq!((global.atomics.collisions, local.atomics.collisions), (27, 31));
}

#[test]
fn a_generic_address_counts_in_the_space_that_each_lane_reaches() {
    let window = |lane| [LOCAL_WINDOW, PRIVATE_WINDOW, 9, 9][lane as usize / 8];
    let counts = in_full_warp("ld.f32 %f1, [%rd1];", |lane| window(lane) << 32 | (4 * lane));
    let lanes = [counts.local, counts.private, counts.global].map(|space| space.loads.lanes);
    assert_eq!((lanes, counts.global.loads.sectors), ([8, 8, 16], 2));
}

#[test]
fn an_access_that_no_lane_makes_is_issued_and_moves_nothing() {
    let counts = measure("@!%p1 st.global.f32 [%rd1], %f1;", 0xff, 0xff, |lane| 4 * lane);
    assert_eq!((counts.instructions.memory, counts.global), (1, Default::default()));
}

#[test]
fn any_lanes_and_addresses_give_what_sets_of_them_give() {
    let mut random = fastrand::Rng::with_seed(24);
    for _ in 0..60 {
        let ((bytes, kind), range) = (random.choice(TYPES).unwrap(), 1 << random.u32(..10));
        let addresses: Lanes = std::array::from_fn(|_| bytes * random.u64(..range));
        let (active, guard) = (random.u32(..) | 1, random.u32(..) | random.u32(..) | 1);
        let lanes: Vec<_> = (0..32).filter(|lane| (active & guard) >> lane & 1 == 1).collect();
        let stores = |space| {
            let access = format!("@%p1 st.{space}.{kind} [%rd1], %f1;");
            measure(&access, active, guard, |lane| addresses[lane as usize])
        };
        let pieces = |lanes: &[usize], size: u64| -> BTreeSet<u64> {
            lanes.iter().map(|&lane| addresses[lane] / size).collect()
        };
        let distinct = |size| pieces(&lanes, size).len() as u64;
        let taken = lanes.len() as u64;
        let plain =
            Traffic { requests: 1, lanes: taken, bytes: taken * bytes, ..Default::default() };
        let (sectors, cache_lines) = (distinct(32), distinct(128));
        let least_sectors = (distinct(bytes) * bytes).div_ceil(32);
        let global = Traffic { sectors, cache_lines, least_sectors, ..plain };
        assert_eq!(stores("global").global.stores, global);

        let slots = 128 / bytes.max(4);
        let phases = lanes.chunk_by(|one, other| *one as u64 / slots == *other as u64 / slots);
        let passes = phases.map(|phase| {
            let words = pieces(phase, bytes.max(4));
            let in_bank = |bank| words.iter().filter(|&word| word % slots == bank).count() as u64;
            (0..slots).map(in_bank).max().unwrap()
        });
        let (wavefronts, least_wavefronts) = (passes.clone().sum(), passes.count() as u64);
        assert_eq!(
            stores("shared").local.stores,
            Traffic { wavefronts, least_wavefronts, ..plain }
        );
    }
}
