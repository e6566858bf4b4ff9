//! cltop under faults and at scale. `benchmarks/faults.rs` and `benchmarks/scale` run the same code
//! for longer.

#[path = "../drivers/faulty_pocl/mod.rs"]
mod faulty_pocl;
#[path = "../support/mod.rs"]
mod support;

mod flood;
mod full_disk;
mod interrupted_save;
mod load;
mod scale;
mod signals;
mod users;

use scale::{Job, SMALLEST};

#[test]
fn signals_at_random_moments_do_no_harm() {
    let hits = signals::inject(signals::ROUNDS_PER_CYCLE, 1);
    assert!(hits.values().sum::<usize>() >= signals::ROUNDS_PER_CYCLE / 4, "{hits:?}");
}

#[test]
fn a_flood_of_escape_codes_stays_text_and_is_saved_whole() {
    flood::print(3_000_000);
}

#[test]
fn totals_stay_right_past_the_limit_on_buffer_rows() {
    let outcome = Job { buffers: 110_000, ..SMALLEST }.trace();
    assert!(outcome.buffer_rows <= 100_000, "{outcome:?}");
}

#[test]
fn many_threads_kernels_and_children_are_counted_exactly() {
    let outcome =
        Job { launches: 6_400, kernels: 100, threads: 64, buffers: 10, children: 10 }.trace();
    assert_eq!((outcome.kernel_rows, outcome.dropped_records), (1000, 0));
}
