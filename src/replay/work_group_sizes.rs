//! The work-group sizes that are worth trying.

use std::collections::BTreeMap;

/// On some drivers each size costs a compilation.
const MAX_SIZES: usize = 24;
/// No device allows more.
const MAX_GROUP: u64 = 8192;

/// Each divides `global` and has at most `limit` items. Of sizes with about the same shape, the
/// one that wastes the fewest lanes of `multiple` stands for all.
pub fn candidates(global: &[u64], limit: u64, multiple: u64) -> Vec<Vec<u64>> {
    let (limit, multiple) = (limit.min(MAX_GROUP), multiple.max(1));
    let mut sizes = vec![Vec::new()];
    for &length in global {
        let extend = |size: &Vec<u64>| {
            let divisors = (1..=limit / items(size)).filter(|&side| length.is_multiple_of(side));
            divisors.map(|side| [&size[..], &[side]].concat()).collect::<Vec<_>>()
        };
        sizes = sizes.iter().flat_map(extend).collect();
    }
    let largest = sizes.iter().map(|shape| items(shape)).max().unwrap_or(1);
    let widest = sizes.iter().map(|shape| shape[0]).max().unwrap_or(1);
    // Very small groups idle most lanes, and very narrow ones scatter their accesses.
    sizes.retain(|shape| items(shape) >= (largest / 32).min(32) && shape[0] >= (widest / 8).min(4));
    let cost = |size: &Vec<u64>| {
        let waste = items(size).next_multiple_of(multiple) - items(size);
        (waste * 1000 / items(size), !size[0].is_power_of_two(), size.get(2).copied())
    };
    sizes.sort_by_key(cost);
    let mut shapes = BTreeMap::new();
    for size in sizes {
        shapes.entry((items(&size).ilog2(), size[0].ilog2())).or_insert(size);
    }
    let mut sizes: Vec<_> = shapes.into_values().collect();
    // The usual best is about 256 items, 32 wide.
    sizes.sort_by_key(|shape| items(shape).ilog2().abs_diff(8) + shape[0].ilog2().abs_diff(5));
    sizes.truncate(MAX_SIZES);
    sizes.sort_by_key(|shape| (items(shape), shape[0]));
    sizes
}

fn items(size: &[u64]) -> u64 {
    size.iter().product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_dimension_gets_the_powers_of_two() {
        assert_eq!(candidates(&[3 << 20], 1024, 32).concat(), [32, 64, 128, 256, 512, 1024]);
        assert_eq!(candidates(&[1031], 1024, 32), [[1]]);
    }

    #[test]
    fn every_size_is_legal() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..100 {
            let global: Vec<_> =
                (0..random.usize(1..=3)).map(|_| random.u64(1..40) << random.u8(..5)).collect();
            let limit = random.u64(1..=256);
            let sizes = candidates(&global, limit, 32);
            assert!((1..=MAX_SIZES).contains(&sizes.len()), "{global:?} {limit}");
            for size in sizes {
                assert!(items(&size) <= limit && size.len() == global.len());
                assert!(global.iter().zip(size).all(|(all, one)| all.is_multiple_of(one)));
            }
        }
    }
}
