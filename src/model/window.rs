//! The part of a run that the statistics cover, after a reset or with `--delay` and `--duration`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Nanos, Process};

/// Its times count from the process's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Window {
    /// When the statistics begin.
    pub from_ns: Nanos,
    /// Null if it lasts until the process's end.
    pub until_ns: Option<Nanos>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WindowEdge {
    Open,
    Close,
}

impl Process {
    /// The earliest moment that its statistics cover.
    pub fn measured_from(&self) -> Nanos {
        self.started_ns.saturating_add(self.reset_after().unwrap_or(0))
    }

    /// The latest moment that its statistics cover.
    pub fn measured_until(&self, now: Nanos) -> Nanos {
        let closed = self.window.and_then(|window| window.until_ns);
        let closed = closed.map_or(Nanos::MAX, |until| self.started_ns.saturating_add(until));
        // The clock advances once a second, and commands arrive in between.
        let now = now.max(self.last_command_ns.unwrap_or(0));
        self.ended_ns.unwrap_or(now).min(closed)
    }

    /// When its statistics were last reset, since its start. Older files have only the evidence.
    pub fn reset_after(&self) -> Option<Nanos> {
        (self.window.map(|window| window.from_ns)).or(self.evidence.reset.map(|it| it.after_ns))
    }

    pub fn has_window(&self) -> bool {
        self.reset_after().is_some()
    }
}
