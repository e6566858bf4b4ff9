//! Moves rows from one snapshot to another.

use std::collections::{BTreeMap, HashSet};

use super::{Device, DeviceId, Nanos, Process, ProcessId, Role, Snapshot};

impl Snapshot {
    /// Moves the chosen processes out, with all their rows.
    pub fn take_processes(&mut self, chosen: impl Fn(ProcessId) -> bool) -> Self {
        let processes: Vec<_> = self.processes.extract_if(.., |row| chosen(row.id)).collect();
        let dropped = processes.iter().map(|row| row.dropped_records).fold(0, u64::saturating_add);
        self.dropped_records = self.dropped_records.saturating_sub(dropped);
        Self {
            processes,
            kernels: self.kernels.extract_if(.., |row| chosen(row.process)).collect(),
            builds: self.builds.extract_if(.., |row| chosen(row.process)).collect(),
            transfers: self.transfers.extract_if(.., |row| chosen(row.process)).collect(),
            buffers: self.buffers.extract_if(.., |row| chosen(row.process)).collect(),
            stacks: self.stacks.extract_if(.., |row| chosen(row.process)).collect(),
            timeline: self.timeline.extract_if(.., |row| chosen(row.process)).collect(),
            dropped_records: dropped,
            ..Self::default()
        }
    }

    /// Moves cltop's own workers out, which leaves the traced programs.
    pub fn take_workers(&mut self) -> Self {
        let workers = self.processes.iter().filter(|process| process.role == Role::Worker);
        let workers: HashSet<ProcessId> = workers.map(|process| process.id).collect();
        self.take_processes(|id| workers.contains(&id))
    }

    /// Adds another snapshot's processes, with all their rows.
    pub fn append_processes(&mut self, other: Self) {
        self.processes.extend(other.processes);
        self.kernels.extend(other.kernels);
        self.builds.extend(other.builds);
        self.transfers.extend(other.transfers);
        self.buffers.extend(other.buffers);
        self.stacks.extend(other.stacks);
        self.timeline.extend(other.timeline);
        self.dropped_records = self.dropped_records.saturating_add(other.dropped_records);
    }

    /// Gives `other`'s rows the ids that their devices have here. A device that `find` does not
    /// know is added, under its own id if that is free and else on a new platform.
    pub fn adopt_devices(
        &mut self,
        other: &mut Self,
        find: impl Fn(&[Device], &Device) -> Option<DeviceId>,
    ) {
        let mut ids = BTreeMap::new();
        for device in std::mem::take(&mut other.devices) {
            let old_id = device.id;
            let id = find(&self.devices, &device).unwrap_or_else(|| self.add_device(device));
            ids.insert(old_id, id);
        }
        other.renumber_devices(|id| *id = ids.get(id).copied().unwrap_or(*id));
    }

    fn add_device(&mut self, mut device: Device) -> DeviceId {
        if self.device(device.id).is_some() {
            let platforms = self.platforms.iter().map(|platform| platform.index);
            let last = self.devices.iter().map(|device| device.id.platform).chain(platforms).max();
            device.id.platform = last.unwrap_or(0).saturating_add(1);
            device.duplicate_of = None;
        }
        let id = device.id;
        self.devices.push(device);
        id
    }

    fn renumber_devices(&mut self, renumber: impl Fn(&mut DeviceId)) {
        let ids = (self.kernels.iter_mut().map(|row| &mut row.device))
            .chain(self.transfers.iter_mut().map(|row| &mut row.device))
            .chain(self.buffers.iter_mut().map(|row| &mut row.device))
            .chain(self.benchmarks.iter_mut().map(|row| &mut row.device))
            .chain(self.workers.iter_mut().map(|row| &mut row.device))
            .chain(self.device_memory.iter_mut().map(|row| &mut row.device))
            .chain(self.sensors.iter_mut().filter_map(|row| row.device.as_mut()))
            .chain(self.timeline.iter_mut().filter_map(|row| row.device.as_mut()));
        ids.for_each(&renumber);
        for process in &mut self.processes {
            for (mut id, memory) in std::mem::take(&mut process.memory) {
                renumber(&mut id);
                process.memory.insert(id, memory);
            }
        }
    }

    /// Moves the times of processes and their rows onto another host's clock.
    pub fn shift_processes(&mut self, by_ns: i64) {
        let shift = |time: &mut Nanos| *time = time.saturating_add_signed(by_ns);
        for process in &mut self.processes {
            let Process { started_ns, ended_ns, first_command_ns, last_command_ns, .. } = process;
            let known = [ended_ns, first_command_ns, last_command_ns].into_iter().flatten();
            known.chain([started_ns]).for_each(shift);
            process.evidence.live_events.times().for_each(shift);
        }
        self.buffers.iter_mut().for_each(|buffer| shift(&mut buffer.created_ns));
        self.stacks.iter_mut().flat_map(|stack| stack.live_bytes.times()).for_each(shift);
        for span in self.timeline.iter_mut().flat_map(|lane| &mut lane.spans) {
            span.queued_ns.iter_mut().chain([&mut span.start_ns, &mut span.end_ns]).for_each(shift);
        }
        shift(&mut self.now_ns);
    }
}
