//! Folds events about a process as a whole.

use crate::model::{Ending, FailedCall, MemoryTotals, Nanos, Process, TimingMethod};

/// More than OpenCL has calls; only a damaged record could reach it.
const MAX_LIST_ENTRIES: usize = 512;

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
        None if failures.len() < MAX_LIST_ENTRIES => failures.push(failure),
        None => process.dropped_records += 1,
    }
}

/// Adds an ended process's totals to those of the row for earlier processes.
pub fn merge_ended(total: &mut Process, one: &Process) {
    #[rustfmt::skip]
    let Process {
        buffers_created, live_buffers, live_bytes, peak_bytes, sensed_peak_bytes, memory_incomplete,
        attached, failed_calls, untraced, dropped_records, started_ns, ended_ns, ending, loaders,
        drivers, evidence,
        id: _, pid: _, role: _, command: _, host: _, rank: _, last_calls: _, blocked_calls: _,
        unfinished: _, device_failure: _, memory: _, device_busy_fraction: _, device_busy_range: _, unexplained_wait_ns: _,
        first_command_ns: _, last_command_ns: _, live_objects: _, objects: _, host_time: _,
        recorded_build_time: _, timing_methods: _, window: _, loops: _,
    } = one;
    let is_first = total.ending.is_none();
    total.started_ns = if is_first { *started_ns } else { total.started_ns.min(*started_ns) };
    total.ended_ns = total.ended_ns.max(*ended_ns);
    total.ending = [total.ending, *ending].into_iter().flatten().reduce(common_ending);
    total.evidence.ran_exit_handlers =
        evidence.ran_exit_handlers && (is_first || total.evidence.ran_exit_handlers);
    let (sum, more) = (total.recorded_build_time.get_or_insert_default(), one.build_time());
    sum.calls_ns = sum.calls_ns.saturating_add(more.calls_ns);
    sum.first_launches_ns = sum.first_launches_ns.saturating_add(more.first_launches_ns);
    loaders.iter().for_each(|loader| add_libraries(total, loader.clone(), String::new()));
    drivers.iter().for_each(|driver| add_libraries(total, String::new(), driver.clone()));
    total.buffers_created += buffers_created;
    total.live_buffers += live_buffers;
    total.live_bytes = total.live_bytes.saturating_add(*live_bytes);
    total.peak_bytes = total.peak_bytes.max(*peak_bytes);
    total.sensed_peak_bytes = total.sensed_peak_bytes.max(*sensed_peak_bytes);
    total.memory_incomplete |= memory_incomplete;
    total.attached |= attached;
    total.dropped_records = total.dropped_records.saturating_add(*dropped_records);
    failed_calls.iter().for_each(|failure| count_failure(total, failure.clone()));
    untraced.iter().for_each(|feature| add_untraced(total, feature.clone()));
}

/// A death is not hidden among exits.
fn common_ending(one: Ending, other: Ending) -> Ending {
    match (one, other) {
        (Ending::Exited { .. }, Ending::Exited { .. }) if one != other => {
            Ending::Exited { status: None }
        }
        (Ending::Exited { .. }, _) => other,
        _ => one,
    }
}

/// Restarts the peaks. `BusyTimes` restarts the busy fraction, and
/// `WindowFilter` the host time.
pub fn reset(process: &mut Process, now: Nanos) {
    #[rustfmt::skip]
    let Process {
        started_ns, live_bytes, peak_bytes, sensed_peak_bytes, memory, unexplained_wait_ns,
        recorded_build_time, evidence,
        host_time: _, failed_calls: _, id: _, pid: _, role: _, command: _, host: _, rank: _,
        ended_ns: _, ending: _, last_calls: _, blocked_calls: _, unfinished: _, device_failure: _,
        buffers_created: _, live_buffers: _, memory_incomplete: _, attached: _,
        device_busy_fraction: _, device_busy_range: _, first_command_ns: _, last_command_ns: _, live_objects: _,
        objects: _, untraced: _, timing_methods: _, loaders: _, drivers: _, dropped_records: _,
        window: _, loops: _,
    } = process;
    (*peak_bytes, *sensed_peak_bytes) = (*live_bytes, None);
    memory.values_mut().for_each(|memory| memory.peak_bytes = memory.live_bytes);
    *recorded_build_time = Some(Default::default());
    *unexplained_wait_ns = 0;
    super::evidence::reset(evidence, now.saturating_sub(*started_ns));
}

pub fn add_timing_method(process: &mut Process, method: TimingMethod) {
    if !process.timing_methods.contains(&method) {
        process.timing_methods.push(method);
    }
}

pub fn add_libraries(process: &mut Process, loader: String, driver: String) {
    for (files, file) in [(&mut process.loaders, loader), (&mut process.drivers, driver)] {
        if !file.is_empty() && !files.contains(&file) && files.len() < MAX_LIST_ENTRIES {
            files.push(file);
        }
    }
}

pub fn add_untraced(process: &mut Process, feature: String) {
    if !process.untraced.contains(&feature) && process.untraced.len() < MAX_LIST_ENTRIES {
        process.untraced.push(feature);
    }
}
