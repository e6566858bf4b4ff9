//! Keeps the evidence that belongs to a process as a whole.

use crate::model::{Concern, Evidence, HostTime, Nanos, Process, Reset, SuspectCall, add_known};

/// For each kind of concern, so that a flood of one cannot hide another.
const MAX_NOTED_CALLS: usize = 128;

pub fn note(process: &mut Process, call: SuspectCall) {
    let noted = &mut process.evidence.suspect_calls;
    let is_same = |old: &&mut SuspectCall| {
        (old.stack, &old.concern, &old.call) == (call.stack, &call.concern, &call.call)
    };
    if let Some(old) = noted.iter_mut().find(is_same) {
        old.count = old.count.saturating_add(call.count);
        old.total_ns = add_known(old.total_ns, call.total_ns);
        return;
    }
    let kind = std::mem::discriminant::<Concern>;
    if noted.iter().filter(|old| kind(&old.concern) == kind(&call.concern)).count()
        < MAX_NOTED_CALLS
    {
        noted.push(call);
    }
}

pub fn chart(process: &mut Process, now: Nanos) {
    let events = process.live_objects.map_or(0, |live| live.events);
    process.evidence.live_events.record(now, events);
}

pub fn reset(evidence: &mut Evidence, after_ns: Nanos, host_time: HostTime) {
    let Evidence { overheads, reset, suspect_calls, ran_exit_handlers: _, live_events: _ } =
        evidence;
    suspect_calls.clear();
    *reset = Some(Reset { after_ns, host_time, overheads: *overheads });
}
