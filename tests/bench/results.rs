//! Runs the benchmarks and reads their rows.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Run, Sandbox};

/// The first run compiles every kernel, perhaps beside other tests.
const LONGEST_RUN: Duration = Duration::from_secs(600);

#[derive(Debug, Deserialize)]
pub struct Row {
    pub name: String,
    pub size_bytes: Option<u64>,
    pub status: String,
    pub unit: String,
    pub median: Option<f64>,
    pub p25: Option<f64>,
    pub p75: Option<f64>,
    pub samples: u64,
    pub rejected: u64,
    pub clock: Option<String>,
    pub note: Option<String>,
    pub durations: Value,
}

impl Row {
    pub fn note_contains(&self, words: &str) -> bool {
        self.note.as_ref().is_some_and(|note| note.contains(words))
    }

    /// Whether its sweep stopped early, as any may on a loaded host.
    pub fn hit_time_limit(&self) -> bool {
        self.note_contains("larger sizes would take too long")
    }

    pub fn is_ok_on(&self, clock: &str) -> bool {
        self.status == "ok" && self.clock.as_deref() == Some(clock)
    }
}

pub struct Results {
    pub snapshot: Value,
    pub rows: Vec<Row>,
}

/// Runs `cltop bench --json` with these further arguments, and expects this exit status.
#[track_caller]
pub fn bench(sandbox: &Sandbox, arguments: &str, status: i32) -> Results {
    let mut command = sandbox.cltop(&["bench", "--json"]);
    let finished = command.args(arguments.split_whitespace()).run_within(LONGEST_RUN);
    let results = Results::from(finished.json());
    let failed = results.with_status("failed");
    assert_eq!(finished.status.code(), Some(status), "{}\n{failed:#?}", finished.stderr);
    results
}

impl From<Value> for Results {
    fn from(snapshot: Value) -> Self {
        Self { rows: Vec::deserialize(&snapshot["benchmarks"]).unwrap(), snapshot }
    }
}

impl Results {
    /// A sweep's rows, by rising size.
    #[track_caller]
    pub fn sweep(&self, name: &str) -> Vec<&Row> {
        let rows: Vec<_> = self.rows.iter().filter(|row| row.name == name).collect();
        assert!(!rows.is_empty(), "there is no {name}");
        rows
    }

    /// Of a sweep, the largest size.
    #[track_caller]
    pub fn row(&self, name: &str) -> &Row {
        self.sweep(name).pop().unwrap()
    }

    pub fn with_status(&self, status: &str) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.status == status).collect()
    }

    /// Each name once.
    pub fn names_with_status(&self, status: &str) -> Vec<&str> {
        let mut names: Vec<_> = self.with_status(status).iter().map(|row| &*row.name).collect();
        names.dedup();
        names
    }

    /// An `ok` row has a spread, a sample count and a clock. Any other row has a reason.
    #[track_caller]
    pub fn assert_rows_complete(&self) {
        for row in &self.rows {
            if row.status == "ok" {
                let [low, median, high] = [row.p25, row.median, row.p75].map(Option::unwrap);
                assert!(0.0 < low && low <= median && median <= high, "{row:?}");
                assert!(row.samples > 0 && row.clock.is_some(), "{row:?}");
                assert!(!row.durations.is_null(), "{row:?}");
            } else {
                assert!(row.note.is_some(), "{row:?}");
                assert!(row.status == "unreliable" || row.median.is_none(), "{row:?}");
            }
        }
    }
}
