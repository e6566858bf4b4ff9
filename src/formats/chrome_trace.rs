//! The timeline in Chrome's trace event format, which Perfetto opens.

use std::collections::{HashMap, HashSet};
use std::io::{self, Seek, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;

use crate::model::{
    DeviceId, KernelVariant, Nanos, Process, ProcessId, Snapshot, Span, SpanKind, clock,
};
use crate::units;

/// Past this many commands at once on one queue, slices share a track.
const MAX_TRACKS_PER_LANE: usize = 64;
/// The trace's process for what belongs to no program.
const DEVICES_PID: u32 = 0;

const OBJECT_HEADER: [u8; 39] = *br#"{"displayTimeUnit":"ns","traceEvents":["#;
/// Perfetto accepts a trace without its end only as a bare array. It recognizes one by its first
/// bytes, so the room for the other header is filled by a metadata event and not by spaces.
const ARRAY_HEADER: [u8; 39] = *br#"[{"ph":"M","name":"unfinished","pid":0}"#;

pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let mut writer = TraceWriter::new(out)?;
    snapshot.processes.iter().try_for_each(|process| writer.process(process))?;
    for lane in &snapshot.timeline {
        lane.spans
            .iter()
            .try_for_each(|span| writer.span(lane.process, lane.queue, lane.device, span))?;
    }
    writer.name("process_name", DEVICES_PID, 0, "devices")?;
    for memory in &snapshot.device_memory {
        let name = format!("requested bytes on {}", memory.device);
        // A reading is the most since the one before, and a counter holds until the next.
        let ends = memory.history.iter().map(|(at, _)| at);
        let first = ends.clone().next().unwrap_or(snapshot.now_ns).saturating_sub(clock::SECOND);
        let started = snapshot.processes.iter().map(|process| process.started_ns).min();
        let starts = [first.max(started.unwrap_or(0))].into_iter().chain(ends);
        let readings = memory.history.iter().map(|(_, bytes)| bytes);
        for (at, bytes) in starts.zip(readings.chain([memory.live_bytes as f64])) {
            writer.counter(DEVICES_PID, &name, at, bytes as u64)?;
        }
    }
    writer.finish()
}

/// Writes events as they come.
pub struct TraceWriter<W: Write> {
    out: W,
    separator: &'static str,
    /// The names of spans as they are written, since demangling is slow.
    labels: FxHashMap<(Arc<str>, KernelVariant, bool), String>,
    pids: HashMap<ProcessId, u32>,
    pids_taken: HashSet<u32>,
    tracks: HashMap<(ProcessId, Option<u32>), Vec<Track>>,
    last_tid: u32,
}

/// A row of slices that do not overlap, which the format asks of a thread.
struct Track {
    tid: u32,
    free_from: Nanos,
}

/// A complete event. There is one for each command, so it is not built as a JSON value.
#[derive(Serialize)]
struct Slice<'a> {
    ph: &'static str,
    name: &'a str,
    cat: SpanKind,
    pid: u32,
    tid: u32,
    ts: f64,
    dur: f64,
    args: SliceArguments,
}

#[derive(Serialize)]
struct SliceArguments {
    commands: u64,
    bytes: Option<u64>,
}

impl<W: Write + Seek> TraceWriter<W> {
    /// Writes a trace that opens even if it is cut off. End it with [`Self::finish_in_place`].
    pub fn unfinished(out: W) -> io::Result<Self> {
        let mut writer = Self::with_header(out, &ARRAY_HEADER)?;
        // The header that replaces this one has no event, so the first comma has to go with it.
        writer.out.write_all(b",")?;
        Ok(writer)
    }

    pub fn finish_in_place(mut self) -> io::Result<()> {
        self.write_end()?;
        self.out.rewind()?;
        self.out.write_all(&[&OBJECT_HEADER[..], b" "].concat())?;
        self.flush()
    }
}

impl<W: Write> TraceWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        Self::with_header(out, &OBJECT_HEADER)
    }

    fn with_header(mut out: W, header: &[u8]) -> io::Result<Self> {
        out.write_all(header)?;
        let pids_taken = HashSet::from([DEVICES_PID]);
        // Above every pid, since Perfetto takes a thread with its process's number for the main one.
        let last_tid = 1 << 23;
        Ok(Self {
            out,
            separator: "\n",
            labels: FxHashMap::default(),
            pids: HashMap::new(),
            pids_taken,
            tracks: HashMap::new(),
            last_tid,
        })
    }

    pub fn process(&mut self, process: &Process) -> io::Result<()> {
        // Pids repeat across hosts.
        let mut pid = process.pid;
        while !self.pids_taken.insert(pid) {
            pid = pid.wrapping_add(1);
        }
        self.pids.insert(process.id, pid);
        let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        self.name(
            "process_name",
            pid,
            0,
            &format!("{} (pid {}{rank})", process.name(), process.pid),
        )
    }

    pub fn span(
        &mut self,
        process: ProcessId,
        queue: Option<u32>,
        device: Option<DeviceId>,
        span: &Span,
    ) -> io::Result<()> {
        let pid = self.pid(process);
        let tracks = self.tracks.entry((process, queue)).or_default();
        let free = tracks.iter().position(|track| track.free_from <= span.start_ns);
        let is_new = free.is_none() && tracks.len() < MAX_TRACKS_PER_LANE;
        if is_new {
            self.last_tid += 1;
            tracks.push(Track { tid: self.last_tid, free_from: 0 });
        }
        let at = free.unwrap_or(tracks.len() - 1);
        tracks[at].free_from = span.end_ns;
        let tid = tracks[at].tid;
        if is_new {
            let lane = queue.map_or_else(|| "host".to_owned(), |queue| format!("queue {queue}"));
            let device = device.map(|device| format!(" on {device}")).unwrap_or_default();
            self.name("thread_name", pid, tid, &format!("{lane}{device}"))?;
        }
        let key = (span.name.clone(), span.variant, span.is_estimated());
        let name = self.labels.entry(key).or_insert_with(|| match span.subject() {
            SpanKind::Untimed => "not timed".to_owned(),
            _ => units::estimate(span.variant.full_label(&span.name), span.is_estimated()),
        });
        let slice = Slice {
            ph: "X",
            name,
            cat: span.kind,
            pid,
            tid,
            ts: microseconds(span.start_ns),
            dur: microseconds(span.length()),
            args: SliceArguments { commands: span.commands, bytes: span.bytes },
        };
        write_event(&mut self.out, &mut self.separator, &slice)
    }

    /// The bytes that one process has requested, from this time on.
    pub fn memory(&mut self, process: ProcessId, at: Nanos, bytes: u64) -> io::Result<()> {
        self.counter(self.pid(process), "requested bytes", at, bytes)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_end()
    }

    fn write_end(&mut self) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")?;
        self.flush()
    }

    fn pid(&self, process: ProcessId) -> u32 {
        self.pids.get(&process).copied().unwrap_or(DEVICES_PID)
    }

    fn counter(&mut self, pid: u32, name: &str, at: Nanos, bytes: u64) -> io::Result<()> {
        self.event(&json!({"ph": "C", "name": name, "pid": pid, "ts": microseconds(at), "args": {"bytes": bytes}}))
    }

    fn name(&mut self, what: &str, pid: u32, tid: u32, name: &str) -> io::Result<()> {
        self.event(
            &json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}),
        )
    }

    fn event(&mut self, event: &impl Serialize) -> io::Result<()> {
        write_event(&mut self.out, &mut self.separator, event)
    }
}

fn write_event(
    out: &mut impl Write,
    separator: &mut &str,
    event: &impl Serialize,
) -> io::Result<()> {
    out.write_all(std::mem::replace(separator, ",\n").as_bytes())?;
    Ok(serde_json::to_writer(out, event)?)
}

fn microseconds(time: Nanos) -> f64 {
    time as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::model::Lane;

    #[test]
    fn an_unfinished_trace_is_an_array_without_its_end_and_a_finished_one_is_an_object() {
        let written = |is_finished: bool| {
            let mut file = io::Cursor::new(Vec::new());
            let mut writer = TraceWriter::unfinished(&mut file).unwrap();
            writer.memory(ProcessId(1), 5, 7).unwrap();
            is_finished.then(|| writer.finish_in_place().unwrap());
            String::from_utf8(file.into_inner()).unwrap()
        };
        let cut_off: Value = serde_json::from_str(&(written(false) + "]")).unwrap();
        let finished: Value = serde_json::from_str(&written(true)).unwrap();
        assert_eq!(finished, json!({"displayTimeUnit": "ns", "traceEvents": [cut_off[1]]}));
        assert_eq!(cut_off[1]["args"]["bytes"], 7);
    }

    #[test]
    fn overlapping_commands_and_equal_pids_get_rows_of_their_own() {
        let span = |start_ns, end_ns| Span { start_ns, end_ns, ..Span::default() };
        let lane = |process, spans: &[Span]| Lane {
            process: ProcessId(process),
            spans: spans.to_vec().into(),
            ..Lane::default()
        };
        let snapshot = Snapshot {
            processes: [1, 2]
                .map(|id| Process { id: ProcessId(id), pid: 7, ..Process::default() })
                .to_vec(),
            timeline: vec![
                lane(1, &[span(0, 2000), span(1000, 3000), span(2000, 2500)]),
                lane(2, &[span(0, 1)]),
            ],
            ..Snapshot::default()
        };
        let mut file = Vec::new();
        write(&mut file, &snapshot).unwrap();
        let trace: Value = serde_json::from_slice(&file).unwrap();
        let slices: Vec<_> = trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["ph"] == "X")
            .collect();
        assert_ne!(slices[0]["tid"], slices[1]["tid"]);
        assert_eq!(slices[0]["tid"], slices[2]["tid"]);
        assert_ne!(slices[0]["pid"], slices[3]["pid"]);
        assert_eq!((slices[2]["ts"].as_f64(), slices[2]["dur"].as_f64()), (Some(2.0), Some(0.5)));
    }
}
