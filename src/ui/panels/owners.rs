//! Names for the processes that rows belong to.

use rustc_hash::FxHashMap;

use crate::model::{Nanos, Process, ProcessId, Role, Snapshot};
use crate::report::process::label;
use crate::units;

/// The labels of a snapshot's processes, for tables that look up one for each row.
#[derive(Default)]
pub struct Owners {
    processes: FxHashMap<ProcessId, (String, Role, Option<Nanos>)>,
    is_merged: bool,
}

impl Owners {
    pub fn of(snapshot: &Snapshot) -> Self {
        let entry =
            |process: &Process| (process.id, (label(process), process.role, process.ended_ns));
        Self {
            processes: snapshot.processes.iter().map(entry).collect(),
            is_merged: !snapshot.ranks.is_empty(),
        }
    }

    pub fn label(&self, id: ProcessId) -> &str {
        self.processes.get(&id).map_or(units::UNKNOWN, |(label, ..)| label)
    }

    pub fn ended_ns(&self, id: ProcessId) -> Option<Nanos> {
        self.processes.get(&id)?.2
    }

    pub fn is_worker(&self, id: ProcessId) -> bool {
        self.processes.get(&id).is_some_and(|&(_, role, _)| role == Role::Worker)
    }

    /// Whether a process still runs, so that rates and recent history have values.
    pub fn is_any_running(&self) -> bool {
        self.processes.values().any(|(.., ended_ns)| ended_ns.is_none())
    }

    /// Like [`Self::are_several`], but false in a merged snapshot, where kernels and transfers are
    /// summed over processes.
    pub fn are_several_unmerged(&self) -> bool {
        self.are_several() && !self.is_merged
    }

    /// Whether there are several processes, so that rows need an owner column.
    pub fn are_several(&self) -> bool {
        self.processes.len() > 1
            && self.processes.values().any(|&(_, role, _)| role == Role::Traced)
    }
}
