//! Makes the timeline's spans, and fits the untimed commands between the timed ones.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::command_logs::{CommandLogReader, UntimedCommand};
use super::placement::{self, Bounds};
use crate::model::clock::MICROSECOND;
use crate::model::{DeviceId, KernelVariant, Nanos, ProgramEvent, Span, SpanKind, Work};
use crate::wire::{Call, Timed, UntimedRun};

/// Programs may make a queue for every command.
const MAX_QUEUES: usize = 4096;
/// A shorter wait found its commands finished, so it does not tell when they ended.
const MIN_BLOCKING_WAIT: Nanos = 10 * MICROSECOND;
/// The moving averages cover about this many of the latest values.
const AVERAGE_WINDOW: u64 = 16;

static UNTIMED: LazyLock<Arc<str>> = LazyLock::new(|| "not timed".into());

#[derive(Clone, Copy)]
pub struct QueueLane {
    pub number: u32,
    pub device: DeviceId,
}

#[derive(Default)]
pub struct SpanBuilder {
    pub logs: CommandLogReader,
    /// When each queue's latest span ended.
    free_from: FxHashMap<u32, Nanos>,
    /// Shared by the many spans that have them.
    names: FxHashMap<&'static str, Arc<str>>,
    /// By their numbers.
    series: Vec<Option<SeriesEstimate>>,
    /// The gap between untimed commands, from the runs that a timed command followed.
    usual_gap: MovingAverage,
    latest_wait: [Nanos; 2],
    unreliable: Vec<DeviceId>,
}

struct SeriesEstimate {
    kind: SpanKind,
    name: Arc<str>,
    variant: KernelVariant,
    device: DeviceId,
    duration: MovingAverage,
}

/// An exponential moving average, which starts as a plain mean.
#[derive(Default, Clone, Copy)]
struct MovingAverage {
    value: Option<Nanos>,
    count: u64,
}

impl MovingAverage {
    fn add(&mut self, value: Nanos) {
        self.count = AVERAGE_WINDOW.min(self.count + 1);
        let earlier = self.value.unwrap_or(0).saturating_mul(self.count - 1);
        self.value = Some(earlier.saturating_add(value) / self.count);
    }
}

impl SpanBuilder {
    /// `series` is below `wire::MAX_SERIES`.
    pub fn define(&mut self, series: u32, device: DeviceId, work: &Work) {
        let (kind, name, variant) = match work {
            Work::Kernel { kernel, .. } => (SpanKind::Kernel, kernel.name.clone(), kernel.variant),
            Work::Transfer { kind, .. } => {
                (SpanKind::Transfer, self.name(kind.name()), KernelVariant::FIRST)
            }
        };
        let (at, duration) = (series as usize, MovingAverage::default());
        self.series.resize_with(self.series.len().max(at + 1), || None);
        self.series[at] = Some(SeriesEstimate { kind, name, variant, device, duration });
    }

    /// The durations so far came from an unreliable clock, as do the tracer's estimates.
    pub fn forget_durations(&mut self, device: DeviceId) {
        self.unreliable.push(device);
        let own = self.series.iter_mut().flatten().filter(|series| series.device == device);
        own.for_each(|series| series.duration = MovingAverage::default());
    }

    /// A timed command and the untimed ones before it. Without `during`, its timestamps are invalid.
    pub fn timed(
        &mut self,
        queue: QueueLane,
        timed: &Timed,
        during: Option<[Nanos; 2]>,
        out: &mut Vec<ProgramEvent>,
    ) {
        let Timed { series, sequence, bytes, enqueued: [queued, returned], seen, .. } = *timed;
        self.logs.note_timed(queue.number, sequence);
        let Some(mut span) = estimate(&self.series, series as usize, queued, Some(bytes)) else {
            return;
        };
        let before = timed.untimed_before.as_ref();
        let commands = before.map_or(Some(Vec::new()), |run| self.named(queue, run, returned));
        let Some([start_ns, end_ns]) = during else {
            let alone = UntimedRun { commands: 0, since: queued, estimated_ns: 0 };
            let mut run = before.cloned().unwrap_or(alone);
            run.commands = run.commands.saturating_add(1);
            let commands = commands.map(|commands| [commands, vec![span]].concat());
            return out.push(self.untimed(queue, &run, commands, seen, Nanos::MAX).0);
        };
        if let Some(run) = before {
            let latency = start_ns.saturating_sub(queued);
            let (event, gap) = self.untimed(queue, run, commands, start_ns, latency);
            gap.inspect(|&gap| self.usual_gap.add(gap));
            out.push(event);
        }
        if let Some(Some(series)) = self.series.get_mut(series as usize) {
            series.duration.add(end_ns - start_ns);
        }
        span.kind = span.subject();
        let span = Span { start_ns, end_ns, busy_ns: None, estimate_of: None, ..span };
        self.occupy(queue, end_ns);
        out.push(ProgramEvent::Span {
            queue: Some(queue.number),
            device: Some(queue.device),
            span,
        });
    }

    /// A wait that ended `at` showed that the run had finished.
    pub fn drained(&mut self, queue: QueueLane, run: &UntimedRun, at: Nanos) -> ProgramEvent {
        let [start, end] = self.latest_wait;
        let has_blocked = end == at && end - start >= MIN_BLOCKING_WAIT;
        let longest_gap = if has_blocked { Nanos::MAX } else { self.usual_gap.value.unwrap_or(0) };
        let commands = self.named(queue, run, at);
        self.untimed(queue, run, commands, at, longest_gap).0
    }

    /// The commands that nothing waited for before the process ended. Unless it `has_exited`, only
    /// those known to have finished are shown.
    pub fn rest(&mut self, end: Nanos, has_exited: bool, out: &mut Vec<ProgramEvent>) {
        let longest_gap = self.usual_gap.value.unwrap_or(0);
        for (queue, mut rest, finished) in self.logs.take_rest() {
            rest.retain(|command| has_exited || command.sequence < finished);
            let first =
                rest.first().and_then(|command| self.series.get(usize::from(command.series)));
            let Some(Some(SeriesEstimate { device, .. })) = first else { continue };
            let mut commands: Vec<_> = rest
                .into_iter()
                .map_while(|command| estimate_logged(&self.series, command))
                .collect();
            let start = self.free_from.get(&queue).copied().unwrap_or(0);
            placement::place(&mut commands, Bounds { start, end: Nanos::MAX, longest_gap });
            commands.retain(|span| span.end_ns <= end);
            out.push(ProgramEvent::Estimated { queue, device: *device, run: None, commands });
        }
    }

    pub fn blocked(&mut self, call: Call, [start_ns, end_ns]: [Nanos; 2]) -> ProgramEvent {
        let kind = if call.is_build() { SpanKind::Build } else { SpanKind::Wait };
        let (name, end_ns) = (self.name(call.name()), end_ns.max(start_ns));
        self.latest_wait = [start_ns, end_ns];
        let span = Span { kind, name, start_ns, end_ns, commands: 1, ..Span::default() };
        ProgramEvent::Span { queue: None, device: None, span }
    }

    /// A span for each command of a run, not yet placed. `None` if the log lacks any of them.
    fn named(&mut self, queue: QueueLane, run: &UntimedRun, until: Nanos) -> Option<Vec<Span>> {
        let logged = self.logs.take(queue.number, run, until)?;
        let mut spans = Vec::with_capacity(logged.len());
        for command in logged {
            spans.push(estimate_logged(&self.series, command)?);
        }
        Some(spans)
    }

    /// The run came after the queue's latest span, and had finished by `end_ns`. Also returns the
    /// gap between its commands.
    fn untimed(
        &mut self,
        queue: QueueLane,
        run: &UntimedRun,
        commands: Option<Vec<Span>>,
        end_ns: Nanos,
        longest_gap: Nanos,
    ) -> (ProgramEvent, Option<Nanos>) {
        let start_ns = run.since.max(self.occupy(queue, end_ns)).min(end_ns);
        let has_clock = !self.unreliable.contains(&queue.device);
        let is_known = has_clock && run.estimated_ns > 0;
        let span = Span {
            kind: SpanKind::Untimed,
            name: UNTIMED.clone(),
            start_ns,
            end_ns,
            queued_ns: Some(run.since),
            commands: run.commands,
            // Timing adds a little to a command, so the estimate may exceed the span.
            busy_ns: Some(run.estimated_ns.min(end_ns - start_ns)).filter(|_| is_known),
            ..Span::default()
        };
        let QueueLane { number: queue, device } = queue;
        let Some(mut commands) = commands else {
            return (ProgramEvent::Span { queue: Some(queue), device: Some(device), span }, None);
        };
        let bounds = Bounds { start: start_ns, end: end_ns, longest_gap };
        // Without a device clock they stay where they were enqueued, which keeps their order.
        let gap = has_clock.then(|| placement::place(&mut commands, bounds));
        (ProgramEvent::Estimated { queue, device, run: Some(span), commands }, gap)
    }

    /// Marks the queue as busy until `end`, and returns when it was free before.
    fn occupy(&mut self, queue: QueueLane, end: Nanos) -> Nanos {
        if self.free_from.len() == MAX_QUEUES {
            self.free_from.clear();
        }
        let free_from = self.free_from.entry(queue.number).or_default();
        std::mem::replace(free_from, end.max(*free_from))
    }

    fn name(&mut self, name: &'static str) -> Arc<str> {
        self.names.entry(name).or_insert_with(|| name.into()).clone()
    }
}

fn estimate_logged(all: &[Option<SeriesEstimate>], command: UntimedCommand) -> Option<Span> {
    let bytes = (command.detail < u32::MAX).then_some(command.detail.into());
    estimate(all, command.series.into(), command.enqueued_at, bytes)
}

fn estimate(
    all: &[Option<SeriesEstimate>],
    series: usize,
    queued: Nanos,
    bytes: Option<u64>,
) -> Option<Span> {
    let SeriesEstimate { kind, name, variant, duration, device: _ } = all.get(series)?.as_ref()?;
    Some(Span {
        kind: SpanKind::Untimed,
        name: name.clone(),
        variant: *variant,
        start_ns: queued,
        end_ns: queued,
        queued_ns: Some(queued),
        bytes: bytes.filter(|_| *kind == SpanKind::Transfer),
        commands: 1,
        busy_ns: duration.value,
        estimate_of: Some(*kind),
    })
}
