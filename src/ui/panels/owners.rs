//! Names for the processes that rows belong to.

use rustc_hash::FxHashMap;

use crate::model::{Nanos, Process, ProcessId, Role, Snapshot};
use crate::units;

/// `sim (4211)`, or `worker` for cltop's own.
pub fn label(process: &Process) -> String {
    match process.role {
        Role::Worker => "worker".to_owned(),
        Role::Traced => process.label(),
    }
}

pub fn label_of(snapshot: &Snapshot, id: ProcessId) -> String {
    units::or_unknown(snapshot.process(id), label)
}

/// The labels of a snapshot's processes, for tables that look up one for each row.
#[derive(Default)]
pub struct Owners {
    known: FxHashMap<ProcessId, (String, Role, Option<Nanos>)>,
    is_merged: bool,
}

impl Owners {
    pub fn of(snapshot: &Snapshot) -> Self {
        let entry =
            |process: &Process| (process.id, (label(process), process.role, process.ended_ns));
        Self {
            known: snapshot.processes.iter().map(entry).collect(),
            is_merged: !snapshot.ranks.is_empty(),
        }
    }

    pub fn label(&self, id: ProcessId) -> &str {
        self.known.get(&id).map_or(units::UNKNOWN, |(label, ..)| label)
    }

    pub fn ended_ns(&self, id: ProcessId) -> Option<Nanos> {
        self.known.get(&id)?.2
    }

    pub fn is_worker(&self, id: ProcessId) -> bool {
        self.known.get(&id).is_some_and(|&(_, role, _)| role == Role::Worker)
    }

    /// Like [`Self::are_several`], for kernels and transfers, which merging adds up over processes.
    pub fn have_own_commands(&self) -> bool {
        self.are_several() && !self.is_merged
    }

    /// Whether rows need their owner to be told apart.
    pub fn are_several(&self) -> bool {
        self.known.len() > 1 && self.known.values().any(|&(_, role, _)| role == Role::Traced)
    }
}
