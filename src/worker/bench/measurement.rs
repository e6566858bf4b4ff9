//! What a benchmark measured, and its result row.

use crate::model::{BenchStatus, Benchmark, Clock, Nanos, Unit};
use crate::units;
use crate::worker::samples::Samples;

pub struct Measurement {
    samples: Samples,
    clock: Clock,
    /// The bytes, operations or launches in one sample.
    amount: f64,
    is_unreliable: bool,
    notes: Vec<String>,
}

impl Measurement {
    pub fn new(samples: Samples, clock: Clock) -> Self {
        Self { samples, clock, amount: 1.0, is_unreliable: false, notes: Vec::new() }
    }

    /// Sets the number of bytes, operations or launches in one sample.
    pub fn with_amount(self, amount: usize) -> Self {
        Self { amount: amount as f64, ..self }
    }

    pub fn with_note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    /// Marks the measurement unreliable if `reason` is `Some`.
    pub fn unreliable_if(self, reason: Option<String>) -> Self {
        Self { is_unreliable: self.is_unreliable || reason.is_some(), ..self }.with_note(reason)
    }

    /// The reason, if any, why event timing failed for these commands.
    pub fn clock_fault(&self) -> Option<&'static str> {
        if self.samples.rejected >= self.samples.durations().len() {
            return Some("most events had impossible timestamps");
        }
        (self.fastest() == Some(0)).then_some("the command is shorter than the event timer's tick")
    }

    pub fn fastest(&self) -> Option<Nanos> {
        self.samples.durations().first().copied()
    }

    /// The amount per nanosecond in the best sample, which is the one least disturbed.
    pub fn best_rate(&self) -> f64 {
        self.fastest().map_or(0.0, |fastest| self.amount / fastest.max(1) as f64)
    }

    pub fn into_row(self, row: Benchmark) -> Benchmark {
        let value = |duration: f64| match row.unit {
            Unit::Nanoseconds => duration / self.amount,
            Unit::PerSecond => self.amount * 1e9 / duration.max(1.0),
            _ => self.amount / duration.max(1.0),
        };
        let [first, median, third] =
            [0.25, 0.5, 0.75].map(|at| self.samples.quantile(at).map(value));
        let (p25, p75) = if first <= third { (first, third) } else { (third, first) };
        let (kept, rejected) =
            (self.samples.durations().len() as u64, self.samples.rejected as u64);
        let mut notes = self.notes;
        if rejected > 0 {
            let all = units::plural(kept + rejected, "sample", "samples");
            notes.push(format!("{rejected} of {all} had impossible timestamps and were left out"));
        }
        let is_too_short = self.samples.quantile(0.25) == Some(0.0);
        notes.extend(is_too_short.then(|| "too short to measure".to_owned()));
        let is_reliable = !self.is_unreliable && !is_too_short && kept > rejected;
        Benchmark {
            status: if is_reliable { BenchStatus::Ok } else { BenchStatus::Unreliable },
            median,
            p25,
            p75,
            samples: kept,
            rejected,
            clock: Some(self.clock),
            amount_per_sample: Some(self.amount as u64),
            durations: self.samples.durations().iter().copied().collect(),
            note: (!notes.is_empty()).then(|| notes.join("; ")),
            ..row
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(durations: &[Option<Nanos>]) -> Benchmark {
        let mut samples = Samples::default();
        durations.iter().for_each(|&duration| samples.add(duration));
        let row = Benchmark { unit: Unit::Nanoseconds, ..Benchmark::default() };
        Measurement::new(samples, Clock::Event).into_row(row)
    }

    #[test]
    fn rejected_samples_are_counted_and_left_out_of_the_median() {
        let row = row(&[Some(100), None, Some(300)]);
        assert_eq!((row.status, row.median), (BenchStatus::Ok, Some(200.0)));
        assert_eq!((row.samples, row.rejected), (2, 1));
        assert!(row.note.unwrap().starts_with("1 of 3 samples had impossible timestamps"));
    }

    #[test]
    fn a_row_with_half_its_samples_rejected_is_unreliable() {
        assert_eq!(row(&[Some(100), None]).status, BenchStatus::Unreliable);
    }
}
