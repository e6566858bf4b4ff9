//! Makes the timeline's spans, and fits the runs of untimed commands between the timed ones.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use crate::model::{
    DeviceId, KernelVariant, Nanos, ProgramEvent, Span, SpanKind, TransferKind, Work,
};
use crate::wire::{Call, UntimedRun};

/// Programs may make a queue for every command.
const MAX_QUEUES: usize = 4096;

static UNTIMED: LazyLock<Arc<str>> = LazyLock::new(|| "not timed".into());

#[derive(Clone, Copy)]
pub struct QueueLane {
    pub number: u32,
    pub device: DeviceId,
}

#[derive(Default)]
pub struct SpanBuilder {
    /// When each queue's latest span ended.
    free_from: FxHashMap<u32, Nanos>,
    /// Shared by the many spans that have them.
    names: FxHashMap<&'static str, Arc<str>>,
}

impl SpanBuilder {
    pub fn command(
        &mut self,
        queue: QueueLane,
        work: &Work,
        queued: Nanos,
        [start_ns, end_ns]: [Nanos; 2],
    ) -> ProgramEvent {
        let (kind, name, bytes) = match work {
            Work::Kernel { kernel, .. } => (SpanKind::Kernel, kernel.name.clone(), None),
            Work::Transfer { kind, bytes } => {
                (SpanKind::Transfer, self.name(TransferKind::name(*kind)), Some(*bytes))
            }
        };
        let variant = match work {
            Work::Kernel { kernel, .. } => kernel.variant,
            Work::Transfer { .. } => KernelVariant::FIRST,
        };
        let queued_ns = Some(queued);
        self.on(
            queue,
            Span {
                kind,
                name,
                variant,
                start_ns,
                end_ns,
                queued_ns,
                bytes,
                commands: 1,
                busy_ns: None,
            },
        )
    }

    /// The commands ran after the queue's latest span, and had finished by `end_ns`.
    pub fn untimed(&mut self, queue: QueueLane, run: &UntimedRun, end_ns: Nanos) -> ProgramEvent {
        let free_from = self.free_from.get(&queue.number).copied().unwrap_or(0);
        let start_ns = run.since.max(free_from).min(end_ns);
        let span = Span {
            kind: SpanKind::Untimed,
            name: UNTIMED.clone(),
            variant: KernelVariant::FIRST,
            start_ns,
            end_ns,
            queued_ns: Some(run.since),
            bytes: None,
            commands: run.commands,
            // Timing adds a little to a command, so the estimate may exceed the span.
            busy_ns: Some(run.estimated_ns.min(end_ns - start_ns)).filter(|_| run.estimated_ns > 0),
        };
        self.on(queue, span)
    }

    pub fn blocked(&mut self, call: Call, [start_ns, end_ns]: [Nanos; 2]) -> ProgramEvent {
        let kind = match call {
            Call::clBuildProgram | Call::clCompileProgram | Call::clLinkProgram => SpanKind::Build,
            _ => SpanKind::Wait,
        };
        let (name, end_ns) = (self.name(call.name()), end_ns.max(start_ns));
        let span = Span { kind, name, start_ns, end_ns, commands: 1, ..Span::default() };
        ProgramEvent::Span { queue: None, device: None, span }
    }

    fn on(&mut self, queue: QueueLane, span: Span) -> ProgramEvent {
        if self.free_from.len() == MAX_QUEUES {
            self.free_from.clear();
        }
        let free_from = self.free_from.entry(queue.number).or_default();
        *free_from = span.end_ns.max(*free_from);
        ProgramEvent::Span { queue: Some(queue.number), device: Some(queue.device), span }
    }

    fn name(&mut self, name: &'static str) -> Arc<str> {
        self.names.entry(name).or_insert_with(|| name.into()).clone()
    }
}
