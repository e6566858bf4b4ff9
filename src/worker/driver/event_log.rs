//! Buffers a context's events, so that sending them does not disturb a measurement.

use crate::model::{
    Buffer, BufferKind, Build, DeviceId, Event, EventSink, KernelId, KernelResources, MemoryFlags,
    ProcessId, ProgramEvent, Timestamps, Work, clock,
};

/// The count and timestamps of identical commands.
struct CommandTotals {
    work: Work,
    count: u64,
    timestamps: Vec<Timestamps>,
}

pub struct EventLog {
    pub keeps_timestamps: bool,
    device: DeviceId,
    process: ProcessId,
    sink: EventSink,
    events: Vec<ProgramEvent>,
    totals: Vec<CommandTotals>,
    buffers: u64,
    builds: u64,
}

impl EventLog {
    pub fn new(device: DeviceId, process: ProcessId, sink: EventSink) -> Self {
        Self {
            keeps_timestamps: false,
            device,
            process,
            sink,
            events: Vec::new(),
            totals: Vec::new(),
            buffers: 0,
            builds: 0,
        }
    }

    pub fn push(&mut self, event: ProgramEvent) {
        self.events.push(event);
    }

    /// Returns the buffer's id.
    pub fn created(&mut self, kind: BufferKind, flags: u64, bytes: usize, label: &str) -> u64 {
        self.buffers += 1;
        self.push(ProgramEvent::BufferCreated(Buffer {
            id: self.buffers,
            kind,
            device: self.device,
            size_bytes: bytes as u64,
            capacity_bytes: bytes as u64,
            flags: MemoryFlags(flags),
            label: Some(label.into()),
            created_ns: clock::now(),
            ..Buffer::default()
        }));
        self.buffers
    }

    pub fn released(&mut self, id: u64) {
        self.push(ProgramEvent::BufferReleased { id, at: clock::now() });
    }

    pub fn moved(&mut self, buffer: u64, bytes_in: usize, bytes_out: usize) {
        let (more_in, more_out) = (bytes_in as u64, bytes_out as u64);
        // A copy touches two buffers in turn, so a repeat is one of the last two entries.
        for event in self.events.iter_mut().rev().take(2) {
            if let ProgramEvent::BufferMoved { id, bytes_in, bytes_out } = event
                && *id == buffer
            {
                *bytes_in += more_in;
                *bytes_out += more_out;
                return;
            }
        }
        self.push(ProgramEvent::BufferMoved { id: buffer, bytes_in: more_in, bytes_out: more_out });
    }

    /// Returns the build's id.
    pub fn built(&mut self, build: Build) -> u64 {
        self.builds += 1;
        self.push(ProgramEvent::Built(Build { id: self.builds, ..build }));
        self.builds
    }

    pub fn described(&mut self, kernel: KernelId, resources: KernelResources, build: u64) {
        let (device, build) = (self.device, Some(build));
        self.push(ProgramEvent::KernelDescribed { device, kernel, code: None, resources, build });
    }

    pub fn count(&mut self, work: &Work) {
        match self.totals_for(work) {
            Some(totals) => totals.count += 1,
            None => self.totals.push(CommandTotals {
                work: work.clone(),
                count: 1,
                timestamps: Vec::new(),
            }),
        }
    }

    pub fn time(&mut self, work: &Work, timestamps: Timestamps) {
        if self.keeps_timestamps
            && let Some(totals) = self.totals_for(work)
        {
            totals.timestamps.push(timestamps);
        }
    }

    fn totals_for(&mut self, work: &Work) -> Option<&mut CommandTotals> {
        self.totals.iter_mut().rfind(|totals| totals.work == *work)
    }

    pub fn send(&mut self) {
        let device = self.device;
        for CommandTotals { work, count, timestamps } in self.totals.drain(..) {
            let all = match work {
                Work::Transfer { kind, bytes, from_bytes } => {
                    Work::Transfer { kind, bytes: bytes * count, from_bytes }
                }
                Work::Kernel { .. } => work.clone(),
            };
            self.events.push(ProgramEvent::Counted { device, work: all, count });
            // Weight the timed commands equally, so that their weights sum to `count`.
            let timed = timestamps.len() as u64;
            self.events.extend(timestamps.into_iter().zip(0..).map(|(timestamps, index)| {
                let weight = (count + index) / timed;
                ProgramEvent::Timed {
                    device,
                    work: work.clone(),
                    timestamps,
                    weight,
                    enqueued_ns: None,
                    stack: None,
                }
            }));
        }
        let events = self.events.drain(..).map(|event| Event::Program(self.process, event));
        self.sink.send_all(events.collect());
    }
}
