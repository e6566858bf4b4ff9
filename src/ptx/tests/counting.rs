//! Which instructions count, for which places, and how a sample is scaled.

use super::warp::Warp;
use super::{RECORDED, facts, module_with, rewritten};
use crate::protocol::{CodePlace, CountedRun, Counts, Instructions, SourceLine};
use crate::ptx::sequences::LIMIT_PARAMETER;
use crate::ptx::{KernelFacts, instrument, parse, sample_limit};

fn run_with(body: &str, active: u32, facts: &KernelFacts) -> CountedRun {
    let (module, tally) = rewritten(&module_with("sm_90", body), facts);
    Warp::new(active, &tally).count(&module, &tally)
}

fn total(run: CountedRun) -> Counts {
    run.places.into_iter().map(|(_, counts)| counts).sum()
}

fn counts_of(body: &str) -> Counts {
    total(run_with(body, u32::MAX, &facts("tested")))
}

fn line(line: u32) -> SourceLine {
    SourceLine { file: String::new(), line }
}

#[test]
fn a_loop_counts_each_turn_for_its_own_line_with_its_lanes() {
    let body = "mov.u32 %r1, 0;
        $again: .pragma \"nounroll\";
        .loc 1 7 1\n fma.rn.f64 %rd1, %rd1, %rd1, %rd1;
        .loc 1 6 1\n add.s32 %r1, %r1, 1; setp.ne.s32 %p1, %r1, 5; @%p1 bra $again;";
    let run = run_with(body, 0b111, &facts("tested"));
    let [(first, work), (second, looping)] = &run.places[..] else { panic!("{run:?}") };
    assert_eq!((&first.line, &second.line, run.has_lines), (&line(7), &line(6), true));
    assert_eq!(work.instructions, Instructions { fp64: 5, ..Default::default() });
    assert_eq!(
        looping.instructions,
        Instructions { integer: 10, control: 5, ..Default::default() }
    );
    assert_eq!((work.active_lanes, looping.active_lanes), (15, 45));
}

#[test]
fn a_load_is_awaited_once_by_the_first_line_that_computes_with_it() {
    let body = "mul.wide.u32 %rd1, %laneid, 4;
        .loc 1 1 1\n ld.global.f32 %f1, [%rd1];
        .loc 1 2 1\n mov.f32 %f2, %f1;
        .loc 1 3 1\n sin.approx.f32 %f3, %f2;
        .loc 1 4 1\n sin.approx.f32 %f3, %f1;";
    let places = run_with(body, u32::MAX, &facts("tested")).places;
    let waits = places.iter().map(|(place, counts)| (place.line.line, counts.awaited_loads));
    assert_eq!(Vec::from_iter(waits.filter(|&(_, loads)| loads > 0)), [(3, 1)]);
}

#[test]
fn a_long_kernels_loop_measures_some_turns_and_scales_them_to_all() {
    let body = "mov.u32 %r1, 0; mul.wide.u32 %rd1, %laneid, 64;
        $again: ld.global.f32 %f1, [%rd1];
        add.s32 %r1, %r1, 1; setp.ne.s32 %p1, %r1, 300; @%p1 bra $again;
        st.global.f32 [%rd1], %f1;";
    let facts = KernelFacts { is_long: true, ..facts("tested") };
    let (module, tally) = rewritten(&module_with("sm_90", body), &facts);
    let mut warp = Warp::new(u32::MAX, &tally);
    warp.run(&module);
    let global = total(tally.read(&warp.counters, 32).unwrap()).global;
    assert_eq!((global.loads.requests, global.loads.cache_lines), (300, 300 * 16));
    assert_eq!(global.stores.cache_lines, 16);
    assert!(!warp.counters.contains(&(300 * 16)), "every turn was measured");
}

#[test]
fn inlined_code_has_the_whole_chain_of_its_callers() {
    let call_from = |line| {
        format!(
            ".loc 1 {line} 3\n.loc 1 20 5, function_name $outer, inlined_at 1 {line} 3
            .loc 1 10 5, function_name $inner + 6, inlined_at 1 20 5\nsin.approx.f32 %f1, %f1;"
        )
    };
    let run = run_with(&(call_from(30) + &call_from(31)), 1, &facts("tested"));
    let places: Vec<_> = run.places.into_iter().map(|(place, _)| place).collect();
    let place = |outer| CodePlace { line: line(10), inlined_at: vec![line(20), line(outer)] };
    assert_eq!(places, [place(30), place(31)]);
}

#[test]
fn without_lines_the_whole_kernel_is_one_place() {
    let run = run_with("div.s32 %r1, %r2, %r3; div.rn.f32 %f1, %f2, %f3;", 1, &facts("tested"));
    let [(place, counts)] = &run.places[..] else { panic!("{run:?}") };
    assert_eq!((place, run.has_lines), (&CodePlace::default(), false));
    assert_eq!((counts.integer_divisions, counts.float_divisions), (1, 1));
}

#[test]
fn a_product_that_will_be_fused_counts_with_its_sum() {
    let fp32 = |rounding| {
        let body = format!("mul{rounding}.f32 %f3, %f1, %f2; add.f32 %f4, %f3, %f1;");
        counts_of(&body).instructions.fp32
    };
    assert_eq!((fp32(""), fp32(".rn")), (1, 2));
}

#[test]
fn a_private_array_counts_only_if_it_stays_in_memory() {
    let requests = |index, has_private_memory| {
        let body = format!(
            ".local .align 4 .b8 depot[64]; mov.u64 %rd1, depot; add.u64 %rd2, %rd1, {index};
            st.local.f32 [%rd1+4], %f1; ld.local.f32 %f2, [%rd2]; ret;"
        );
        let facts = KernelFacts { has_private_memory, ..facts("tested") };
        total(run_with(&body, 1, &facts)).private.total().requests
    };
    assert_eq!([requests("%rd3", true), requests("%rd3", false), requests("8", true)], [2, 0, 0]);
}

#[test]
fn neighbouring_words_of_local_memory_are_one_access_where_they_are_surely_aligned() {
    let figures = |stride, between| {
        let load = |word| format!("ld.shared.f32 %f{word}, [%rd3+{}];", 4 * word);
        let (first, second) = (load(0) + &load(1), load(2) + &load(3));
        let body = format!(
            ".shared .align 4 .b8 tile[512]; mov.u32 %r1, %tid.x; mul.wide.u32 %rd1, %r1, {stride};
            mov.u64 %rd2, tile; add.s64 %rd3, %rd2, %rd1; {first} {between} {second}"
        );
        let loads = counts_of(&body).local.loads;
        (loads.requests, loads.wavefronts, loads.least_wavefronts)
    };
    assert_eq!(figures(16, ""), (1, 4, 4));
    assert_eq!(figures(8, ""), (2, 4, 4));
    assert_eq!(figures(4, ""), (4, 4, 4));
    assert_eq!(figures(16, "bar.sync 0;"), (2, 8, 4));
}

#[test]
fn an_image_counts_the_bytes_of_its_pixels() {
    let mut module = parse(RECORDED[1]).unwrap();
    module.keep_only("blur");
    let facts = KernelFacts { pixel_bytes: &[Some(4), Some(2), None], ..facts("blur") };
    let (_, tally) = rewritten(&module, &facts);
    let image = total(tally.read(&vec![1; tally.words()], 32).unwrap()).image;
    assert!(image.loads.lanes > 0 && image.stores.lanes > 0);
    assert_eq!(
        [image.loads.bytes, image.stores.bytes],
        [4 * image.loads.lanes, 2 * image.stores.lanes]
    );
}

#[test]
fn a_sample_spreads_over_the_grid_and_is_scaled_to_all_of_it() {
    const EDGE: u64 = 32;
    let body = "add.f32 %f1, %f1, %f1;";
    let (module, tally) = rewritten(&module_with("sm_90", body), &facts("tested"));
    let mut warp = Warp::new(u32::MAX, &tally);
    warp.set(&format!("[{LIMIT_PARAMETER}]"), |_| sample_limit(0.125).into());
    warp.set("%nctaid.x", |_| EDGE);
    let (mut in_column, mut in_row) = ([0; EDGE as usize], [0; EDGE as usize]);
    for (column, row) in (0..EDGE * EDGE).map(|group| (group % EDGE, group / EDGE)) {
        warp.set("%ctaid.x", |_| column);
        warp.set("%ctaid.y", |_| row);
        let before = warp.counters.clone();
        warp.run(&module);
        in_column[column as usize] += u64::from(warp.counters != before);
        in_row[row as usize] += u64::from(warp.counters != before);
    }
    assert!(in_column.iter().chain(&in_row).all(|counted| (2..=6).contains(counted)));
    let run = tally.read(&warp.counters, 32 * EDGE * EDGE).unwrap();
    assert_eq!((run.counted_groups, run.groups), (in_row.iter().sum(), EDGE * EDGE));
    assert_eq!(total(run).instructions.fp32, EDGE * EDGE);
    assert!(tally.read(&vec![0; tally.words()], 32).is_err());
}

#[test]
fn what_is_not_understood_is_refused_with_its_cause() {
    let refusal = |module| instrument(&module, &facts("tested")).err().unwrap().to_string();
    for (body, cause) in [
        ("frobnicate.b32 %r1;", "`frobnicate.b32 %r1` is not known"),
        ("cp.async.ca.shared.global [%rd1], [%rd2], 4;", "is not known"),
        ("ld.global.f32 %f1, table[3];", "has no plain address"),
        ("ld.global.f7 %f1, [%rd1];", "has no known size"),
        ("call %rd1, (), prototype;", "calls through a pointer"),
    ] {
        let message = refusal(module_with("sm_90", body));
        assert!(message.contains(cause), "{message}");
    }
    let ptx = module_with("sm_90", "ret;").to_string();
    for (old, new, cause) in [
        ("7.0", "6.1", "version 6.1"),
        ("size 64", "size 32", "64-bit"),
        ("tested", "other", "no kernel tested"),
    ] {
        let message = refusal(parse(&ptx.replace(old, new)).unwrap());
        assert!(message.contains(cause), "{message}");
    }
}
