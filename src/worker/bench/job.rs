//! A benchmark: one result row, or one for each size of a sweep.

use super::error::{Error, Result};
use super::harness::Harness;
use super::measurement::Measurement;
use crate::model::{BenchStatus, Benchmark, Nanos, Unit, text};

type MeasureSize<'a> = Box<dyn FnMut(usize) -> Result<Measurement> + 'a>;

/// One benchmark. It uses the device only while it runs, and then releases its resources.
pub struct Job<'a> {
    pub name: String,
    unit: Unit,
    /// Empty for a single row.
    sizes: Vec<usize>,
    /// A sweep ends before the size whose samples would take longer than this.
    time_limit: Nanos,
    measure: MeasureSize<'a>,
}

impl<'a> Job<'a> {
    pub fn single(
        name: &str,
        unit: Unit,
        mut measure: impl FnMut() -> Result<Measurement> + 'a,
    ) -> Self {
        Self::sweep(name, unit, Vec::new(), move |_| measure())
    }

    /// A row for each of `sizes`, which are bytes in rising order.
    pub fn sweep(
        name: &str,
        unit: Unit,
        sizes: Vec<usize>,
        measure: impl FnMut(usize) -> Result<Measurement> + 'a,
    ) -> Self {
        let (name, measure) = (name.to_owned(), Box::new(measure));
        Self { name, unit, sizes, time_limit: Nanos::MAX, measure }
    }

    pub fn with_time_limit(self, time_limit: Nanos) -> Self {
        Self { time_limit, ..self }
    }

    /// Gives `emit` each row as it is finished. Fails only when it is cancelled.
    pub fn run(mut self, harness: &Harness, emit: impl Fn(Benchmark)) -> Result<()> {
        for index in 0..self.sizes.len().max(1) {
            harness.check_cancelled()?;
            let size = self.sizes.get(index).copied();
            let row = Benchmark {
                name: self.name.clone(),
                size_bytes: size.map(|size| size as u64),
                unit: self.unit,
                ..Benchmark::default()
            };
            let (row, is_last) = match (self.measure)(size.unwrap_or(0)) {
                Ok(measurement) => {
                    let is_last = self.next_is_too_long(index, &measurement);
                    let cut = is_last.then(|| "larger sizes would take too long".to_owned());
                    (measurement.with_note(cut).into_row(row), is_last)
                }
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => error_row(row, &error),
            };
            emit(row);
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn next_is_too_long(&self, index: usize, measurement: &Measurement) -> bool {
        match (self.sizes.get(index..index + 2), measurement.fastest()) {
            (Some(&[this, next]), Some(took)) => took * (next / this) as u64 > self.time_limit,
            _ => false,
        }
    }
}

/// The row for an error, and whether the sweep should stop because larger sizes would fail too.
fn error_row(row: Benchmark, error: &Error) -> (Benchmark, bool) {
    let mut note = error.to_string();
    let (status, size_bytes, is_last) = match error {
        Error::Unsupported(_) => (BenchStatus::Unsupported, None, true),
        Error::Unreliable(_) => (BenchStatus::Unreliable, row.size_bytes, false),
        Error::Driver(error) if error.is_out_of_memory() => {
            note.insert_str(0, "out of memory: ");
            (BenchStatus::Failed, row.size_bytes, true)
        }
        _ => (BenchStatus::Failed, row.size_bytes, false),
    };
    (Benchmark { status, size_bytes, note: Some(text::line(&note)), ..row }, is_last)
}
