//! Kills, stops and resumes cltop, its worker and its program some hundreds of times.
//!
//!     cargo bench --bench faults [-- ROUNDS [SEED]]

#[path = "../tests/faults/load.rs"]
mod load;
#[path = "../tests/faults/signals.rs"]
mod signals;
#[path = "../tests/support/mod.rs"]
mod support;

fn main() {
    let Some(arguments) = support::benchmark_arguments() else { return };
    let number = |index: usize| arguments.get(index).map(|text| text.parse().expect("a number"));
    let rounds = number(0).unwrap_or(15 * signals::ROUNDS_PER_CYCLE);
    let hits = signals::inject(rounds, number(1).unwrap_or(1) as u64);
    for ((job, victim), count) in &hits {
        println!("{:<10}{:<10}{count:>4} hits", format!("{job:?}"), format!("{victim:?}"));
    }
    println!("{} hits in {rounds} rounds, and no check failed", hits.values().sum::<usize>());
}
