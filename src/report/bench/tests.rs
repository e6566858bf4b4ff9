use super::*;
use crate::model::{BenchStatus, Clock, Unit};

fn row(name: &str, size_bytes: Option<u64>, unit: Unit, median: f64) -> Benchmark {
    Benchmark {
        name: name.into(),
        size_bytes,
        unit,
        median: Some(median),
        p25: Some(median * 0.99),
        p75: Some(median * 1.01),
        samples: 20,
        clock: Some(Clock::Host),
        ..Benchmark::default()
    }
}

fn report(benchmarks: Vec<Benchmark>) -> String {
    text(&Snapshot { benchmarks, ..Snapshot::default() }, ReportOptions::default(), false)
}

fn suite() -> Vec<Benchmark> {
    let link = |size: u64| size as f64 / (10_000.0 + size as f64 / 50.0);
    let sizes = (1..=15).map(|power| 1 << (2 * power));
    let pinned =
        sizes.map(|at| row("transfer.write.pinned", Some(at), Unit::GigabytesPerSecond, link(at)));
    let mut rows: Vec<_> = pinned.collect();
    rows[3] = Benchmark {
        status: BenchStatus::Failed,
        median: None,
        note: Some("wrong result".into()),
        ..rows[3].clone()
    };
    rows.extend([
        row("launch.empty.round_trip", None, Unit::Nanoseconds, 18_000.0),
        row("memory.global", None, Unit::GigabytesPerSecond, 4000.0),
        row("compute.fp32", None, Unit::Gflops, 64_000.0),
    ]);
    rows
}

#[test]
fn a_whole_report() {
    insta::assert_snapshot!(report(suite()));
}

#[test]
fn ascii_changes_characters_and_no_column() {
    let plain = String::from_iter(report(suite()).chars().map(text::in_ascii));
    assert!(plain.is_ascii() && !plain.contains('?'), "{plain}");
    assert!(plain.lines().all(|line| line.len() <= 80), "{plain}");
}

#[test]
fn any_figures_from_a_file_give_a_harmless_report() {
    let names =
        ["transfer.read.pinned", "memory.latency", "memory.global", "compute.\x1b[2J", "\n"];
    let figures = [0.0, -1.0, 1.0, 5e-324, 1e-9, 47.5, 1e300, f64::MAX];
    let sizes = [None, Some(0), Some(1), Some(3), Some(4096), Some(u64::MAX)];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..300 {
        let mut any_row = |_| {
            let (name, size) = (random.choice(names).unwrap(), random.choice(sizes).unwrap());
            let figure = random.choice(figures).unwrap();
            Benchmark {
                note: Some(name.into()),
                ..row(name, size, Unit::GigabytesPerSecond, figure)
            }
        };
        let text = report((0..12).map(&mut any_row).collect());
        assert!(!text.contains('\x1b'), "{text}");
    }
}

#[test]
fn a_note_names_its_sizes_in_rising_order_however_they_were_stored() {
    let noted = |size| Benchmark {
        note: Some("on one core".into()),
        ..row("memory.bandwidth", Some(size), Unit::GigabytesPerSecond, 1.0)
    };
    let text = report([8192, 16_384, 4096].map(noted).into());
    assert!(text.contains("memory.bandwidth at 4 KiB to 16 KiB: on one core"), "{text}");
}
