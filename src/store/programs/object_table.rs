//! One process's table of kernels, programs, queues and contexts, and the evidence about objects.

use rustc_hash::FxHashMap;

use super::growth::GrowthTracker;
use crate::model::{
    CountAndBytes, EventGroup, ObjectEvent, ObjectGroup, ObjectOrigin, Process, ProgramEvent,
    Stack, UseWhileMapped, Work,
};

/// Past this many, new origins share a row for each kind, which has no site.
const MAX_GROUPS: usize = 8_192;
/// For each rule.
const MAX_MISUSES: usize = 128;

#[derive(Default)]
pub struct ObjectTable {
    rows: FxHashMap<ObjectOrigin, (usize, GrowthTracker)>,
    /// By stack.
    memory_growth: FxHashMap<u32, GrowthTracker>,
    /// The launches before the latest creation.
    pub launches: u64,
    /// By series.
    events: FxHashMap<Option<u32>, HeldEvents>,
}

#[derive(Default)]
struct HeldEvents {
    /// The tracer's counter, which may be read before the record that adds the row.
    live: u64,
    row: Option<usize>,
    growth: GrowthTracker,
}

impl ObjectTable {
    pub fn apply(&mut self, process: &mut Process, event: ObjectEvent) {
        let evidence = &mut process.evidence.objects;
        match event {
            ObjectEvent::Created { origin, duration_ns } => {
                let launches = self.launches;
                let (group, tracker) = self.group(&mut process.objects, origin);
                group.created += 1;
                group.live += 1;
                group.peak = group.peak.max(group.live);
                group.creating_ns = group.creating_ns.saturating_add(duration_ns);
                group.growth =
                    tracker.record(CountAndBytes { count: group.live, bytes: 0 }, launches);
            }
            ObjectEvent::Released(origin) => {
                let (group, _) = self.group(&mut process.objects, origin);
                group.live = group.live.saturating_sub(1);
            }
            ObjectEvent::LaunchesCounted(launches) => self.launches = self.launches.max(launches),
            ObjectEvent::EventsPeaked { series, kernel, stack, other_stacks, live } => {
                let (held, groups) = (self.events.entry(series).or_default(), &mut evidence.events);
                let growth =
                    held.growth.record(CountAndBytes { count: live, bytes: 0 }, self.launches);
                let group = EventGroup { kernel, stack, other_stacks, live: held.live, growth };
                match held.row {
                    Some(row) => groups[row] = group,
                    None => {
                        held.row = Some(groups.len());
                        groups.push(group);
                    }
                }
            }
            ObjectEvent::EventsCounted { series, live } => {
                let held = self.events.entry(series).or_default();
                held.live = live;
                held.row.inspect(|&row| evidence.events[row].live = live);
            }
            ObjectEvent::UsedAfterRelease(used) => {
                let uses = &mut evidence.uses_after_release;
                if uses.len() < MAX_MISUSES && !uses.contains(&used) {
                    uses.push(*used);
                }
            }
            ObjectEvent::UsedWhileMapped(used) => add_use(&mut evidence.uses_while_mapped, *used),
            ObjectEvent::MappingsCounted { buffer, counts } => {
                let uses = evidence.uses_while_mapped.iter_mut();
                uses.filter(|used| used.buffer == buffer).for_each(|used| used.mappings = counts);
            }
            ObjectEvent::Forked(fork) => evidence.fork = Some(fork),
        }
    }

    /// After `stack` has created a memory object.
    pub fn record_allocation(&mut self, stack: &mut Stack) {
        let tracker = self.memory_growth.entry(stack.id).or_default();
        stack.growth = tracker.record(stack.stats.live, self.launches);
    }

    fn group<'a>(
        &'a mut self,
        groups: &'a mut Vec<ObjectGroup>,
        mut origin: ObjectOrigin,
    ) -> (&'a mut ObjectGroup, &'a mut GrowthTracker) {
        if self.rows.len() >= MAX_GROUPS && !self.rows.contains_key(&origin) {
            (origin.stack, origin.kernel) = (0, None);
        }
        let (row, tracker) = self.rows.entry(origin).or_insert_with_key(|origin| {
            let (kernel, variant) = origin.kernel.clone().map(|id| (id.name, id.variant)).unzip();
            let (kind, stack, variant) = (origin.kind, origin.stack, variant.unwrap_or_default());
            groups.push(ObjectGroup { kind, stack, kernel, variant, ..ObjectGroup::default() });
            (groups.len() - 1, GrowthTracker::default())
        });
        (&mut groups[*row], tracker)
    }
}

/// Growth is judged on the whole run, so this must also see the events outside the window.
pub fn count_launches(process: &mut Process, event: &ProgramEvent) {
    if let ProgramEvent::Counted { work: Work::Kernel { .. }, count, .. } = event {
        let launches = &mut process.evidence.objects.launches;
        *launches = launches.saturating_add(*count);
    }
}

fn add_use(uses: &mut Vec<UseWhileMapped>, new: UseWhileMapped) {
    let is_same = |old: &UseWhileMapped| {
        (old.stack, &old.call, &old.kernel) == (new.stack, &new.call, &new.kernel)
    };
    match uses.iter().position(is_same) {
        Some(at) => {
            let old = &mut uses[at];
            old.count += 1;
            old.has_other_buffers |= old.buffer != new.buffer;
            if old.map_stack == 0 && old.buffer == new.buffer {
                old.map_stack = new.map_stack;
            }
        }
        None if uses.len() < MAX_MISUSES => uses.push(new),
        None => {}
    }
}
