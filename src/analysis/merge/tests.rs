use super::Merger;
use crate::model::*;

fn rank(number: u32, durations: &[Nanos]) -> Snapshot {
    let id = ProcessId(u64::from(number) + 1);
    let count = durations.len() as u64;
    let mut kernel = Kernel {
        process: id,
        name: "k".into(),
        launches: count,
        timed: count,
        ..Kernel::default()
    };
    kernel.phases.running = durations.iter().copied().collect();
    kernel.summarize();
    Snapshot {
        host: Host { name: Some(format!("node{number}")), ..Host::default() },
        devices: vec![Device { name: "card".into(), ..Device::default() }],
        processes: vec![Process { id, rank: Some(number), ..Process::default() }],
        kernels: vec![kernel],
        ..Snapshot::default()
    }
}

fn merge(files: impl IntoIterator<Item = Snapshot>) -> Snapshot {
    let mut merger = Merger::default();
    for (number, file) in files.into_iter().enumerate() {
        merger.add(&format!("{number}.json"), file).unwrap();
    }
    merger.finish()
}

#[test]
fn histograms_add_and_the_slowest_rank_comes_first() {
    let merged = merge([rank(0, &[10, 10, 10]), rank(1, &[200])]);
    let [kernel] = &merged.kernels[..] else { panic!("one kernel") };
    // Averaging the two medians would give 105.
    assert_eq!(
        (kernel.launches, kernel.p50_ns, kernel.total_ns, kernel.pid),
        (4, Some(10), Some(230), None)
    );
    assert_eq!(merged.ranks[0].name(), "rank 1 on node1");
}

#[test]
fn merging_merged_files_equals_merging_all() {
    let ranks = || (0..4).map(|number| rank(number, &[10 * u64::from(number) + 5]));
    let (whole, halves) = (merge(ranks()), merge([merge(ranks().take(2)), merge(ranks().skip(2))]));
    assert_eq!(halves.kernels, whole.kernels);
    assert_eq!(
        halves.ranks.iter().map(|rank| rank.rank.unwrap()).collect::<Vec<_>>(),
        [3, 2, 1, 0]
    );
}

#[test]
fn another_model_under_the_same_id_stays_apart() {
    let mut odd = rank(1, &[10]);
    odd.devices[0].name = "older card".into();
    let merged = merge([rank(0, &[10]), odd]);
    let names: Vec<_> =
        merged.kernels.iter().map(|row| &merged.device(row.device).unwrap().name).collect();
    assert_eq!(names, ["card", "older card"]);
}

#[test]
fn the_same_run_twice_is_refused() {
    let mut merger = Merger::default();
    merger.add("a.json", rank(0, &[10])).unwrap();
    let error = merger.add("b.json", rank(0, &[10])).unwrap_err();
    assert_eq!(error.to_string(), "a.json and b.json hold the same run, which would count twice");
}

#[test]
fn detail_is_bounded_but_the_slowest_ranks_is_kept() {
    let merged = merge((0..6).map(|number| {
        let mut file = rank(number, &[if number == 4 { 90 } else { 10 }]);
        file.buffers = vec![Buffer { process: file.processes[0].id, ..Buffer::default() }; 80_000];
        file
    }));
    let mut owners: Vec<_> = merged.buffers.iter().map(|buffer| buffer.process.0 - 1).collect();
    owners.dedup();
    assert_eq!(owners, [0, 1, 4]);
    assert!(merged.problems[0].message.contains("3 files"));
}

#[test]
fn hosts_are_aligned_by_their_wall_clocks() {
    let at = |number, uptime: Nanos, second: u32| {
        let mut file = rank(number, &[10]);
        (file.now_ns, file.processes[0].started_ns) = (uptime, uptime - 1000);
        file.taken_at = Some(format!("2026-01-01T00:00:0{second}Z"));
        file
    };
    let merged = merge([at(0, 5_000, 0), at(1, 900_000_000_000, 2)]);
    assert_eq!(merged.processes[1].started_ns - merged.processes[0].started_ns, 2 * clock::SECOND);
}

#[test]
fn a_benchmark_row_is_the_worst_nodes() {
    let merged = merge([40.0, 9.0, 41.0, 1.0].into_iter().zip(0..).map(|(median, number)| {
        let result = Benchmark {
            unit: Unit::GigabytesPerSecond,
            median: Some(median),
            cached: number == 3,
            ..Benchmark::default()
        };
        Snapshot { benchmarks: vec![result], ..rank(number, &[]) }
    }));
    assert_eq!(merged.benchmarks[0].median, Some(9.0));
    assert!(merged.benchmarks[0].note.as_ref().unwrap().ends_with("rank 1 on node1"));
}
