use bytemuck::{Pod, cast_slice};
use fastrand::Rng;

use super::*;
use crate::replay::variation::Variation;

fn reference<'a, T: Pod>(name: &str, before: Option<&'a [T]>, after: &'a [T]) -> Reference<'a> {
    let (element, before) = (Element::parse(name).unwrap(), before.map(cast_slice));
    Reference { element, before, after: cast_slice(after), full_scale: None }
}

fn derived<T: Pod>(name: &str, first: &[T], other: &[T]) -> Tolerance {
    let mut variation = Variation::default();
    variation.add(reference(name, None, first), cast_slice(first), cast_slice(other));
    variation.tolerance()
}

fn allowing(allowed: f64) -> Tolerance {
    Tolerance { allowed, ..Tolerance::default() }
}

fn floats(before: Option<&[f32]>, after: &[f32], replayed: &[f32], allowed: f64) -> Difference {
    compare(reference("float", before, after), cast_slice(replayed), &allowing(allowed)).unwrap()
}

/// Of both signs, and spread evenly over some decades around a random size.
fn spread(random: &mut Rng, count: usize, decades: f32) -> Vec<f32> {
    let size = 10f32.powi(random.i32(-12..12));
    let value = |_| size * 10f32.powf(random.f32() * decades) * [1.0, -1.0][random.usize(..2)];
    (0..count).map(value).collect()
}

#[test]
fn rounding_that_varies_is_tolerated_and_a_mistake_is_not() {
    let captured = [1000.0_f32, 5.0, 0.001];
    let tolerance = derived("float", &captured, &[1000.25, 5.0, 0.001]);
    assert_eq!((tolerance.absolute, tolerance.relative, tolerance.is_loose), (1.0, 0.001, false));
    let replayed = [999.5_f32, 7.0, 0.5];
    let found = compare(reference("float", None, &captured), cast_slice(&replayed), &tolerance);
    let Difference { values, beyond_tolerance, first, worst, .. } = found.unwrap();
    assert_eq!((values, beyond_tolerance, first.index, worst.index), (3, 2, 1, 2));
    assert_eq!((&*first.captured, &*first.replayed, first.relative_error), ("5.0", "7.0", 0.4));
}

#[test]
fn a_list_in_another_order_must_keep_its_values() {
    let captured = [1, 2, 3, 4];
    let tolerance = derived("int", &captured, &[2, 1, 3, 4]);
    let beyond = |list: [i32; 4]| {
        let found = compare(reference("int", None, &captured), cast_slice(&list), &tolerance);
        found.unwrap().beyond_tolerance
    };
    assert_eq!([beyond([4, 3, 2, 1]), beyond([2, 2, 3, 3])], [0, 2]);
    assert!(derived("int", &[1, 2, 1 << 30], &[4, 2, 1 << 30]).is_loose);
}

#[test]
fn the_padding_of_three_lanes_is_ignored() {
    let (left, right) = ([1.0_f32, 2.0, 3.0, 0.0], [1.0_f32, 2.0, 3.0, 9.0]);
    let found = compare(reference("float3", None, &left), cast_slice(&right), &allowing(0.0));
    assert_eq!(found, None);
}

#[test]
fn any_changed_bit_is_found_where_it_is() {
    let mut random = Rng::with_seed(5);
    for name in ["uchar", "short", "uint", "long"].repeat(25) {
        let captured = vec![7_u8; random.usize(1..1500) * 8];
        let (mut replayed, at) = (captured.clone(), random.usize(..captured.len()));
        replayed[at] ^= 1 << random.u8(..8);
        let reference = reference(name, None, &captured);
        let index = at / reference.element.scalar.bytes();
        let found = compare(reference, &replayed, &Tolerance::default()).unwrap();
        assert_eq!(
            (found.beyond_tolerance, found.first.index, found.worst.index),
            (1, index, index)
        );
        assert_eq!(changed_lines(reference.element, &captured, &replayed).1.indices, [index]);
    }
}

#[test]
fn a_wrong_value_shows_beside_huge_and_unwritten_ones() {
    let mut random = Rng::with_seed(21);
    for _ in 0..300 {
        let (count, tail) = (random.usize(2..300), random.usize(..3000));
        let mut after = spread(&mut random, count, 10.0);
        let wrong = random.usize(1..count);
        after[0] = 1e33;
        after.extend((0..tail).map(|_| f32::from_bits(random.u32(0x7000_0000..0x8000_0000))));
        let before = [&vec![0.0; count], &after[count..]].concat();
        let mut replayed = after.clone();
        replayed[0] = replayed[0].next_up();
        replayed[wrong] *= [0.0, -1.0, 2.0, 1000.0][random.usize(..4)];
        let found = floats(Some(&before), &after, &replayed, 1e-4);
        assert_eq!((found.beyond_tolerance, found.worst.index), (1, wrong));
        assert_eq!(found.rounding_tolerance, None);
        assert!(found.floor < 1e23, "{}", found.floor);
    }
}

#[test]
fn a_stray_store_shows_however_small_it_is() {
    let after = [[1.0_f32; 64], [0.0; 64]].concat();
    let mut replayed = after.clone();
    replayed[100] = 1e-30;
    let found = floats(None, &after, &replayed, 1.0);
    assert_eq!(
        (found.beyond_tolerance, found.stray_values, found.rounding_tolerance),
        (1, 1, None)
    );
}

#[test]
fn sums_in_another_order_are_rounding_and_the_suggested_tolerance_accepts_them() {
    let mut random = Rng::with_seed(8);
    for _ in 0..40 {
        let terms = random.usize(4..200);
        let rows = spread(&mut random, 500 * terms, 1.0);
        let forwards = Vec::from_iter(rows.chunks(terms).map(|row| row.iter().sum::<f32>()));
        let backwards = Vec::from_iter(rows.chunks(terms).map(|row| row.iter().rev().sum::<f32>()));
        let share = floats(None, &forwards, &backwards, 0.0).rounding_tolerance.unwrap();
        assert_eq!(floats(None, &forwards, &backwards, share).beyond_tolerance, 0);
    }
}

#[test]
fn small_errors_that_rounding_does_not_make_are_not_called_so() {
    let mut random = Rng::with_seed(13);
    for _ in 0..50 {
        let start = spread(&mut random, 200, 1.0);
        let scaled = Vec::from_iter(start.iter().map(|value| value * 1.00002));
        assert_eq!(floats(None, &start, &scaled, 0.0).rounding_tolerance, None);
        // A small step of each value, which the edit leaves out.
        let step = |value: &f32| value * (1.0 + (random.f32() - 0.5) * 1e-4);
        let stepped = Vec::from_iter(start.iter().map(step));
        assert_eq!(floats(Some(&start), &stepped, &start, 0.0).rounding_tolerance, None);
    }
    let (exact, single) = ([0.1_f64], [f64::from(0.1_f32)]);
    let found = compare(reference("double", None, &exact), cast_slice(&single), &allowing(0.0));
    assert_eq!(found.unwrap().rounding_tolerance, None);
}

#[test]
fn only_a_few_pixels_that_are_one_step_off_are_rounding() {
    let after = [3_u8; 400];
    let rounding = |count: usize, value| {
        let mut replayed = after;
        replayed[..count].fill(value);
        let pixels = Reference { full_scale: Some(255.0), ..reference("uchar", None, &after) };
        compare(pixels, &replayed, &allowing(0.0)).unwrap().rounding_tolerance
    };
    assert_eq!([rounding(2, 4), rounding(2, 5), rounding(200, 4)], [Some(0.004), None, None]);
}

#[test]
fn any_bytes_give_errors_that_are_numbers() {
    let mut random = Rng::with_seed(34);
    for name in ["half", "float", "double", "long"].repeat(25) {
        let mut noise = || {
            Vec::from_iter(
                (0..512).map(|_| random.choice([0, 0x7c, 0x7f, 0x80, 0xf0, 0xff_u8]).unwrap()),
            )
        };
        let (before, after, replayed) = (noise(), noise(), noise());
        let found =
            compare(reference(name, Some(&before), &after), &replayed, &allowing(0.0)).unwrap();
        assert_eq!((found.beyond_tolerance, found.rounding_tolerance), (found.values, None));
        assert_eq!(found.worst.relative_error, found.max_relative_error);
        assert_eq!(found.marks.indices.len(), found.mark_errors.len());
    }
}

#[test]
fn a_dark_region_is_measured_against_its_own_values() {
    let mut random = Rng::with_seed(55);
    // A strip of rows, and one of columns.
    for (period, width) in [(4096, 256), (128, 6)] {
        let size = |index: usize| if index % period < width { 1e-7 } else { 100.0 };
        let after = Vec::from_iter((0..4096).map(|index| size(index) * (1.0 + random.f32())));
        let dark_times = |factor: f32| {
            Vec::from_iter(
                after.iter().map(|&value| if value < 1.0 { value * factor } else { value }),
            )
        };
        for factor in [0.0, 1.1, 100.0, 1000.0] {
            let found = floats(None, &after, &dark_times(factor), 1e-4);
            assert!(found.beyond_tolerance > 0 && found.rounding_tolerance.is_none(), "{factor}");
        }
        assert!(floats(None, &after, &dark_times(1.0 + 2e-7), 0.0).rounding_tolerance.is_some());
    }
}

#[test]
fn a_smooth_field_that_cancels_to_zero_is_rounding() {
    let points = || (0..20_000).map(|index| 0.9 + index as f32 * 1e-5);
    let expanded = Vec::from_iter(points().map(|x| x * x - 1.0));
    let factored = Vec::from_iter(points().map(|x| (x - 1.0) * (x + 1.0)));
    assert!(floats(None, &expanded, &factored, 0.0).rounding_tolerance.is_some());
}

#[test]
fn no_tolerance_accepts_a_tiny_update_that_is_left_out() {
    let mut random = Rng::with_seed(89);
    let before = Vec::from_iter((0..2000).map(|_| 500.0 + 500.0 * random.f32()));
    let mut drifted = || Vec::from_iter(before.iter().map(|x| x + 1e-4 * (random.f32() - 0.5)));
    let after = drifted();
    for allowed in [0.0, 1e-6, 1.0] {
        let found = floats(Some(&before), &after, &before, allowed);
        assert_eq!([found.beyond_tolerance, found.unwritten_values], [found.values; 2]);
        assert_eq!(found.rounding_tolerance, None);
    }
    // As many values move by a last place, though not the same ones.
    let found = floats(Some(&before), &after, &drifted(), 1e-6);
    assert_eq!((found.beyond_tolerance, found.rounding_tolerance), (0, Some(1e-6)));
}

/// Compares `replayed` with 64 values of 100, after a run for each change to them.
fn after_noise(changes: &[(usize, f32)], replayed: &[f32]) -> Difference {
    let (captured, mut variation) = ([100.0_f32; 64], Variation::default());
    let reference = reference("float", None, &captured);
    for &(index, value) in changes {
        let mut other = captured;
        other[index] = value;
        variation.add(reference, cast_slice(&captured), cast_slice(&other));
    }
    compare(reference, cast_slice(replayed), &variation.tolerance()).unwrap()
}

#[test]
fn one_noisy_value_leaves_the_others_checked() {
    let judge = |others: f32| {
        let replayed = [&[9000.0][..], &[others; 63]].concat();
        after_noise(&[(0, 5000.0), (0, -3000.0)], &replayed)
    };
    assert_eq!((judge(0.0).beyond_tolerance, judge(0.0).max_failing_error), (63, 100.0));
    assert_eq!([judge(101.0).beyond_tolerance, judge(100.001).beyond_tolerance], [63, 0]);
}

#[test]
fn noise_that_moves_about_may_show_in_a_few_more_values() {
    let beyond = |changes: &[(usize, f32)], count: usize| {
        let mut replayed = [100.0; 64];
        replayed[20..20 + count].fill(150.0);
        after_noise(changes, &replayed).beyond_tolerance
    };
    let moving = Vec::from_iter((0..9).map(|index| (index, 200.0)));
    assert_eq!([beyond(&moving, 2), beyond(&moving, 40), beyond(&[(0, 200.0); 9], 1)], [0, 40, 1]);
}
