//! Draws from one process's records what only findings and call sites need.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::symbols::{self, Address, Module};
use crate::model::clock::MILLISECOND;
use crate::model::{Concern, Nanos, Overheads, ProgramEvent, SuspectCall};
use crate::opencl::error::Error;
use crate::wire::{self, Call, Misuse, Record};

/// No compiler is quicker than this. A shorter delay is a launch's ordinary overhead.
const SHORTEST_WARM_UP: Nanos = MILLISECOND;
/// Another build may bring a new kernel under an old name. Only a long delay gives it away.
const SHORTEST_LATER_WARM_UP: Nanos = 10 * MILLISECOND;
const MAX_SOURCES: usize = 10_000;
const MAX_PATH_BYTES: usize = 4096;
const MAX_BUILD_ID_BYTES: usize = 64;

#[derive(Default)]
pub struct Witness {
    pub started_ns: Nanos,
    /// The stacks that have been told without their symbols.
    pub unresolved: Vec<(u32, Vec<Address>)>,
    modules: FxHashMap<u64, Arc<Module>>,
    /// The first build of each fingerprint.
    sources: FxHashMap<u64, u64>,
    overheads: Overheads,
    told: Overheads,
    /// The time in waits, builds and copies so far, at the first command and at the first launch.
    in_calls_ns: Nanos,
    before_commands_ns: Option<Nanos>,
    before_launches_ns: Option<Nanos>,
    /// How often each kernel series has been warmed up: at most once for each build.
    warm_ups: FxHashMap<u32, u64>,
    builds: u64,
    /// The latest END timestamp.
    latest_end: u64,
    first_launch: Option<Nanos>,
    first_command: Option<Nanos>,
}

impl Witness {
    /// Sees each record before it is translated.
    pub fn observe(&mut self, record: &Record, out: &mut Vec<ProgramEvent>) {
        match record {
            Record::ModuleSeen(seen) => self.module(seen),
            Record::StackSeen(seen) => out.extend(self.stack(seen)),
            &Record::Suspected(wire::Suspected { call, misuse, stack }) => {
                let concern = match misuse {
                    Misuse::ZeroSize => Concern::ZeroSize,
                    Misuse::UnbuiltProgram => Concern::UnbuiltProgram,
                };
                out.push(noted(concern, call, stack, None));
            }
            &Record::Failed(wire::Failed { call, status, stack }) => {
                let error = Error { call: call.name(), code: status }.name().to_owned();
                out.push(noted(Concern::Failed { error }, call, stack, None));
            }
            Record::Built(built) => {
                self.builds += 1;
                out.extend(self.rebuild(built));
            }
            Record::TransferSeries(_) => {
                _ = self.before_commands_ns.get_or_insert(self.in_calls_ns)
            }
            Record::KernelSeries(wire::KernelSeries { series, .. }) => {
                self.before_launches_ns.get_or_insert(self.in_calls_ns);
                if (*series as usize) < wire::MAX_SERIES {
                    self.warm_ups.insert(*series, 0);
                }
            }
            Record::Blocked(blocked) => add(&mut self.in_calls_ns, blocked.during),
            Record::CopiedAtCreation(copy) => {
                self.first_command.get_or_insert(copy.during[0]);
                add(&mut self.in_calls_ns, copy.during);
                add(&mut self.overheads.creation_copies_ns, copy.during);
            }
            Record::Timed(timed) => self.timed(timed),
            _ => {}
        }
    }

    /// The overheads, if they have changed.
    pub fn overheads(&mut self) -> Option<ProgramEvent> {
        let launch = self.first_launch.zip(self.before_launches_ns);
        if let Some((at, in_calls)) = launch.or(self.first_command.zip(self.before_commands_ns)) {
            self.overheads.lead_in_ns = at.saturating_sub(self.started_ns).saturating_sub(in_calls);
        }
        let is_news = std::mem::replace(&mut self.told, self.overheads) != self.overheads;
        is_news.then_some(ProgramEvent::Overheads(self.overheads))
    }

    fn module(&mut self, wire::ModuleSeen { module, path, build_id }: &wire::ModuleSeen) {
        if *module as usize <= wire::MAX_STACKS
            && path.len() <= MAX_PATH_BYTES
            && build_id.len() <= MAX_BUILD_ID_BYTES
        {
            let path = PathBuf::from(OsString::from_vec(path.clone()));
            self.modules
                .insert((*module).into(), Module { path, build_id: build_id.clone() }.into());
        }
    }

    fn stack(&mut self, seen: &wire::StackSeen) -> Option<ProgramEvent> {
        let stack =
            Some(seen.stack).filter(|&it| (1..=wire::MAX_STACKS).contains(&(it as usize)))?;
        let address = |&[module, offset]: &[u64; 2]| (self.modules.get(&module).cloned(), offset);
        let addresses: Vec<_> = seen.frames.iter().take(wire::MAX_FRAMES).map(address).collect();
        let trace = symbols::bare(&addresses);
        self.unresolved.push((stack, addresses));
        Some(ProgramEvent::StackSeen { stack, trace })
    }

    fn rebuild(&mut self, built: &wire::Built) -> Option<ProgramEvent> {
        let fingerprint = built.fingerprint?;
        let first = self.sources.get(&fingerprint).copied();
        if first.is_none() && self.sources.len() < MAX_SOURCES {
            self.sources.insert(fingerprint, built.build);
        }
        Some(noted(
            Concern::Rebuild { of: first? },
            built.call,
            built.stack,
            Some(built.duration_ns),
        ))
    }

    /// A driver may compile a kernel in the call that first enqueues it, or just before it starts.
    fn timed(&mut self, timed: &wire::Timed) {
        let wire::Timed { timestamps: [_, submit, start, end], enqueued, seen, .. } = *timed;
        self.first_command.get_or_insert(enqueued[0]);
        let latest_end = std::mem::replace(&mut self.latest_end, end);
        let Some(warm_ups) = self.warm_ups.get_mut(&timed.series) else { return };
        self.first_launch = Some(self.first_launch.map_or(enqueued[0], |at| at.min(enqueued[0])));

        // Behind untimed commands, a launch is held up by their work.
        let is_next = submit != 0 && timed.untimed_before.is_none();
        let held_up = if is_next { start.saturating_sub(submit.max(latest_end)) } else { 0 };
        let delay = held_up.max(enqueued[1].saturating_sub(enqueued[0]));
        let delay = delay.min(seen.saturating_sub(enqueued[0]));
        let is_first = *warm_ups == 0;
        let is_warm_up = match is_first {
            true => delay >= SHORTEST_WARM_UP,
            false => delay >= SHORTEST_LATER_WARM_UP && *warm_ups < self.builds,
        };
        *warm_ups += u64::from(is_first || is_warm_up);
        if is_warm_up {
            add(&mut self.overheads.warm_up_ns, [0, delay]);
        }
    }
}

fn add(total: &mut Nanos, [start, end]: [Nanos; 2]) {
    *total = total.saturating_add(end.saturating_sub(start));
}

fn noted(concern: Concern, call: Call, stack: u32, total_ns: Option<Nanos>) -> ProgramEvent {
    ProgramEvent::Suspect(SuspectCall {
        concern,
        call: call.name().to_owned(),
        stack,
        count: 1,
        total_ns,
    })
}
