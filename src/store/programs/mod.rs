//! The part of the state that belongs to processes.

mod buffers;
mod busy;
mod commands;
mod evidence;
mod process;
mod rows;
mod stacks;
#[cfg(test)]
mod tests;
mod timeline;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Nanos, Process, ProcessId, ProgramEvent, Role, Snapshot};
use buffers::{Allocations, DevicePeaks};
use busy::BusyTimes;
use commands::{Commands, StaleRows};
use timeline::Timeline;

/// Builds past this many, over all processes, are counted in host time but not listed.
const MAX_BUILDS: usize = 2_000;

/// The indexes of the processes that report to this store.
#[derive(Default)]
pub struct Programs {
    ledgers: FxHashMap<ProcessId, Ledger>,
    stale: StaleRows,
    peaks: DevicePeaks,
    timeline: Timeline,
    busy: BusyTimes,
    /// The stacks whose buffers do not have their site's symbols yet.
    described: FxHashSet<(ProcessId, u32)>,
    /// The row that old processes are folded into, once there is one.
    earlier_processes: ProcessId,
}

/// Where one process's rows are in the snapshot.
#[derive(Default)]
struct Ledger {
    row: usize,
    allocations: Allocations,
    commands: Commands,
}

impl Programs {
    pub fn fold(&mut self, snapshot: &mut Snapshot, id: ProcessId, event: ProgramEvent) {
        if let ProgramEvent::Started { pid, role, command, rank, at } = event {
            let host = snapshot.host.name.clone();
            let process = Process {
                id,
                pid,
                role,
                command,
                rank,
                host,
                started_ns: at,
                ..Process::default()
            };
            return self.start(snapshot, process);
        }
        let Some(Ledger { row, allocations, commands }) = self.ledgers.get_mut(&id) else { return };
        let (row, stale, peaks) = (*row, &mut self.stale, &mut self.peaks);
        let process = &mut snapshot.processes[row];
        match event {
            ProgramEvent::Started { .. } => unreachable!("handled above"),
            ProgramEvent::Ended { ending, last_calls, at } => {
                let was_running = process.is_running();
                process::end(process, ending, last_calls, at);
                if was_running {
                    allocations.stacks.chart(&mut snapshot.stacks, at);
                    self.retire(snapshot, id, row);
                }
            }
            ProgramEvent::BufferCreated(buffer) => allocations.create(snapshot, row, peaks, buffer),
            ProgramEvent::BufferResized { id, size_bytes } => {
                if let Some(buffer) = allocations.listed(snapshot, id) {
                    buffer.size_bytes = size_bytes;
                }
            }
            ProgramEvent::BufferMoved { id, bytes_in, bytes_out } => {
                if let Some(buffer) = allocations.listed(snapshot, id) {
                    buffer.bytes_in = buffer.bytes_in.saturating_add(bytes_in);
                    buffer.bytes_out = buffer.bytes_out.saturating_add(bytes_out);
                }
            }
            ProgramEvent::Transferred(transfer) => allocations.transfer(snapshot, transfer),
            ProgramEvent::BufferBound { id, kernel } => allocations.bind(snapshot, id, &kernel),
            ProgramEvent::StackSeen { stack, trace } => {
                allocations.stacks.describe(&mut snapshot.stacks, id, stack, trace);
                self.described.insert((id, stack));
            }
            ProgramEvent::Suspect(call) => evidence::note(process, call),
            ProgramEvent::Overheads(overheads) => process.evidence.overheads = overheads,
            ProgramEvent::RanExitHandlers => process.evidence.ran_exit_handlers = true,
            ProgramEvent::Trailed { device, name } => {
                let kernel = commands.kernel(snapshot, row, device, &name);
                snapshot.kernels[kernel].trailing_launches += 1;
            }
            ProgramEvent::BufferReleased { id, .. } => {
                if let Some(vacated) = allocations.release(snapshot, row, peaks, id) {
                    self.unlist_buffer(snapshot, vacated);
                }
            }
            ProgramEvent::Built(mut build) => {
                build.process = id;
                if snapshot.builds.len() < MAX_BUILDS {
                    snapshot.builds.push(build);
                }
            }
            ProgramEvent::KernelDescribed { device, name, resources, build } => {
                let kernel = commands.kernel(snapshot, row, device, &name);
                let kernel = &mut snapshot.kernels[kernel];
                if *kernel.name == *name {
                    kernel.builds += u64::from(build.is_some() && build != kernel.build);
                    (kernel.resources, kernel.build) = (resources, build);
                }
            }
            ProgramEvent::Counted { device, work, count } => {
                commands.count(snapshot, row, stale, device, &work, count);
            }
            ProgramEvent::EventsHeld { device, work, change } => {
                let held = commands.live_events(snapshot, row, device, &work);
                *held = held.saturating_add_signed(change);
            }
            ProgramEvent::SamplingError(ns) => {
                process.sampling_error_ns = process.sampling_error_ns.saturating_add(ns)
            }
            ProgramEvent::Timed { device, work, timestamps, weight } => {
                commands.time(snapshot, row, stale, device, &work, (timestamps, weight));
            }
            ProgramEvent::TimerUnreliable { device } => {
                commands.void_times(snapshot, device);
                timeline::void_times(snapshot, id, device);
                self.busy.void(&mut snapshot.processes[row]);
            }
            ProgramEvent::Span { queue, device, span } => {
                self.busy.add(id, &span);
                self.timeline.add(snapshot, (id, queue), device, span);
            }
            ProgramEvent::MemoryCounted(totals) => {
                process::set_memory(process, totals);
                peaks.recount(snapshot);
            }
            ProgramEvent::Totals { live_objects, host_time } => {
                (process.live_objects, process.host_time) = (Some(live_objects), Some(host_time));
            }
            ProgramEvent::Failed(failure) => process::count_failure(process, failure),
            ProgramEvent::Untraced(feature) => process::note_untraced(process, feature),
            ProgramEvent::Dropped { records, affects_memory } => {
                process.memory_incomplete |= affects_memory;
                process.dropped_records = process.dropped_records.saturating_add(records);
                snapshot.dropped_records = snapshot.dropped_records.saturating_add(records);
            }
        }
    }

    fn start(&mut self, snapshot: &mut Snapshot, process: Process) {
        if self.ledgers.contains_key(&process.id) {
            if process.role != Role::Worker {
                return;
            }
            self.take_out(snapshot, &FxHashSet::from_iter([process.id]));
        }
        self.make_room_for_a_process(snapshot);
        let row = snapshot.processes.len();
        self.ledgers.insert(process.id, Ledger { row, ..Ledger::default() });
        snapshot.processes.push(process);
    }

    /// An ended program's buffers stay listed, since they may be leaks, but they no longer occupy
    /// the device. A worker's are of no further interest.
    fn retire(&mut self, snapshot: &mut Snapshot, id: ProcessId, row: usize) {
        let process = &mut snapshot.processes[row];
        self.busy.close(process);
        if process.role == Role::Worker {
            (process.live_buffers, process.live_bytes) = (0, 0);
            process.memory.values_mut().for_each(|memory| memory.set(0));
            self.ledgers.entry(id).and_modify(|ledger| ledger.allocations = Allocations::default());
            snapshot.buffers.retain(|buffer| buffer.process != id);
            self.reindex(snapshot);
        }
        self.peaks.recount(snapshot);
    }

    fn unlist_buffer(&mut self, snapshot: &mut Snapshot, row: usize) {
        snapshot.buffers.swap_remove(row);
        if let Some(moved) = snapshot.buffers.get(row)
            && let Some(ledger) = self.ledgers.get_mut(&moved.process)
        {
            ledger.allocations.relist(moved.id, row);
        }
    }

    /// Brings the totals and percentiles of the rows that changed up to date.
    pub fn summarize(&mut self, snapshot: &mut Snapshot) {
        self.stale.summarize(snapshot);
        self.busy.summarize(&mut snapshot.processes, |id| Some(self.ledgers.get(&id)?.row));
        if !self.described.is_empty() {
            stacks::update_sites(snapshot, &std::mem::take(&mut self.described));
        }
    }

    pub fn take_rates(&mut self, snapshot: &mut Snapshot, elapsed: Nanos) {
        for ledger in self.ledgers.values_mut() {
            let is_running = snapshot.processes[ledger.row].is_running();
            ledger.commands.take_rates(snapshot, elapsed, is_running);
            if is_running {
                ledger.allocations.stacks.chart(&mut snapshot.stacks, snapshot.now_ns);
                evidence::chart(&mut snapshot.processes[ledger.row], snapshot.now_ns);
            }
        }
        self.peaks.chart(snapshot);
    }

    pub fn chart_spikes(&mut self, snapshot: &mut Snapshot) {
        if self.peaks.has_uncharted_spike(snapshot) {
            self.peaks.chart(snapshot);
        }
    }

    pub fn reset(&mut self, snapshot: &mut Snapshot) {
        for ledger in self.ledgers.values_mut() {
            ledger.commands.reset(snapshot);
            let process = &mut snapshot.processes[ledger.row];
            process::reset(process, snapshot.now_ns);
            ledger.allocations.stacks.reset(&mut snapshot.stacks);
            self.busy.restart(process);
        }
        snapshot.device_memory.iter_mut().for_each(|memory| memory.peak_bytes = memory.live_bytes);
    }
}
