//! Folds events that concern a process as a whole.

use crate::model::{Ending, FailedCall, MemoryTotals, Nanos, Process};

/// More than OpenCL has calls; only a damaged record could reach it.
const MAX_NOTES: usize = 512;

pub fn end(process: &mut Process, ending: Ending, last_calls: Vec<String>, at: Nanos) {
    process.ending = Some(ending);
    process.ended_ns.get_or_insert(at);
    if !last_calls.is_empty() {
        process.last_calls = last_calls;
    }
}

pub fn set_memory(process: &mut Process, totals: MemoryTotals) {
    let MemoryTotals { buffers_created, live_buffers, bytes, by_device } = totals;
    (process.buffers_created, process.live_buffers) = (buffers_created, live_buffers);
    (process.live_bytes, process.peak_bytes) = (bytes.live_bytes, bytes.peak_bytes);
    process.memory = by_device;
}

pub fn count_failure(process: &mut Process, failure: FailedCall) {
    let failures = &mut process.failed_calls;
    match failures.iter().position(|old| (&old.call, &old.error) == (&failure.call, &failure.error))
    {
        Some(at) => failures[at].count = failures[at].count.saturating_add(failure.count),
        None if failures.len() < MAX_NOTES => failures.push(failure),
        None => process.dropped_records += 1,
    }
}

/// Adds an ended process's totals to those of the row that stands for many.
pub fn absorb(many: &mut Process, one: &Process) {
    many.buffers_created += one.buffers_created;
    many.live_buffers += one.live_buffers;
    many.live_bytes = many.live_bytes.saturating_add(one.live_bytes);
    many.peak_bytes = many.peak_bytes.max(one.peak_bytes);
    many.memory_incomplete |= one.memory_incomplete;
    many.dropped_records = many.dropped_records.saturating_add(one.dropped_records);
    one.failed_calls.iter().for_each(|failure| count_failure(many, failure.clone()));
    one.untraced.iter().for_each(|feature| note_untraced(many, feature.clone()));
}

pub fn note_untraced(process: &mut Process, feature: String) {
    if !process.untraced.contains(&feature) && process.untraced.len() < MAX_NOTES {
        process.untraced.push(feature);
    }
}
