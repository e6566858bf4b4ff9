//! `--trace FILE`: every span of a run, written as it comes.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::Context;
use rustc_hash::FxHashMap;

use crate::formats::chrome_trace::TraceWriter;
use crate::formats::output;
use crate::model::{Event, Nanos, ProcessId, ProgramEvent};
use crate::store::Store;

/// Batches that may queue for a slow disk. Past that cltop blocks, and the tracer counts the
/// records that it drops.
const BACKLOG: usize = 256;

type Batch = Vec<(ProcessId, ProgramEvent)>;

pub struct TraceRecorder {
    batches: SyncSender<Batch>,
    writer_thread: JoinHandle<anyhow::Result<()>>,
}

impl TraceRecorder {
    pub fn start(path: PathBuf) -> Self {
        let (batches, receiver) = mpsc::sync_channel(BACKLOG);
        let writer_thread = thread::spawn(move || {
            let written = output::open_in_place(&path).and_then(|file| {
                let file = BufWriter::new(file);
                match output::is_stream(&path) {
                    true => write(TraceWriter::new(file)?, &receiver)?.finish(),
                    false => write(TraceWriter::unfinished(file)?, &receiver)?.finish_in_place(),
                }
            });
            written.with_context(|| format!("cannot write {}", path.display()))
        });
        Self { batches, writer_thread }
    }

    pub fn record(&self, events: &[Event]) {
        use ProgramEvent::{BufferCreated, BufferReleased, Dropped, Ended, MemoryCounted};
        use ProgramEvent::{Estimated, Span, Started};
        let relevant = events.iter().filter_map(|event| match event {
            Event::Program(
                process,
                event @ (Started { .. }
                | Ended { .. }
                | Span { .. }
                | Estimated { .. }
                | BufferCreated(_)
                | BufferReleased { .. }
                | Dropped { .. }
                | MemoryCounted(_)),
            ) => Some((*process, event.clone())),
            _ => None,
        });
        // If writing has failed, `finish` says why.
        let _ = self.batches.send(relevant.collect());
    }

    pub fn finish(self) -> anyhow::Result<()> {
        drop(self.batches);
        self.writer_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write<W: Write>(
    mut trace: TraceWriter<W>,
    receiver: &Receiver<Batch>,
) -> io::Result<TraceWriter<W>> {
    // A separate store gives the live bytes after each event, not only after each batch.
    let mut store = Store::new();
    // Totals carry no timestamp, so they get their process's latest one.
    let mut latest = FxHashMap::<ProcessId, Nanos>::default();
    for batch in receiver {
        for (id, event) in batch {
            let now = latest.entry(id).or_default();
            *now = time_of(&event).max(*now);
            if let ProgramEvent::Span { queue, device, span } = &event {
                trace.span(id, *queue, *device, span)?;
                continue;
            }
            if let ProgramEvent::Estimated { queue, device, commands, .. } = &event {
                commands
                    .iter()
                    .try_for_each(|span| trace.span(id, Some(*queue), Some(*device), span))?;
                continue;
            }
            let is_new = matches!(event, ProgramEvent::Started { .. });
            store.apply([Event::Program(id, event)]);
            let Some(process) = store.snapshot().process(id) else { continue };
            if is_new {
                trace.process(process)?;
            }
            trace.memory(id, *now, if process.is_running() { process.live_bytes } else { 0 })?;
        }
        trace.flush()?;
    }
    Ok(trace)
}

fn time_of(event: &ProgramEvent) -> Nanos {
    match event {
        ProgramEvent::Started { at, .. }
        | ProgramEvent::Ended { at, .. }
        | ProgramEvent::BufferReleased { at, .. } => *at,
        ProgramEvent::BufferCreated(buffer) => buffer.created_ns,
        ProgramEvent::Span { span, .. } => span.end_ns,
        _ => 0,
    }
}
