//! The sequences of commands that a program repeats. See docs/internals/timing.md.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Distribution, KernelVariant, Nanos, SpanKind};

/// Enough that a few disturbed groups can be left out, and few enough that each group holds the work
/// that a program does only now and then.
const GROUPS: usize = 16;

/// One phase of a program, in which it repeats one sequence of commands. A step lasts from the
/// start of one `marker` launch on the device to the start of the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Loop {
    /// The kernel that begins a step.
    pub marker: Arc<str>,
    /// If set, only a launch that follows this command begins a step.
    pub marker_follows: Option<Arc<str>>,
    /// The steps that were measured. The first, which warms up, and the last are left out.
    pub steps: u64,
    /// Whether some steps began or ended at a launch that was not timed.
    pub estimated: bool,
    /// When the first measured step began, since the process's start.
    pub after_ns: Nanos,
    /// The time per step: the mean of the middle half of up to 16 consecutive groups of steps.
    pub step_ns: Nanos,
    /// All measured steps together, as are the next three.
    pub total_ns: Nanos,
    /// The sum of the commands' times. Commands on several queues may overlap. Like `idle_ns`, it is
    /// 0 where the driver's timestamps are invalid.
    pub device_ns: Nanos,
    /// The gaps between commands on the marker's queue.
    pub idle_ns: Nanos,
    /// The time that host threads waited for the device.
    pub waiting_ns: Nanos,
    /// The same totals for the steps that `step_ns` is taken from.
    pub typical: Option<StepTotals>,
    /// The lengths of the measured steps.
    pub durations: Distribution,
    /// The mean step in each of up to 128 consecutive blocks of equally many steps.
    pub history_ns: Vec<Nanos>,
    /// In the order in which they are enqueued. Those that most steps lack come last.
    pub commands: Vec<StepCommand>,
    /// The slowest first.
    pub slowest: Vec<SlowStep>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StepTotals {
    /// Those steps together.
    pub total_ns: Nanos,
    /// The sum of their commands' times.
    pub device_ns: Nanos,
    /// The gaps between their commands on the marker's queue.
    pub idle_ns: Nanos,
    /// The time that host threads waited for the device in them.
    pub waiting_ns: Nanos,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StepCommandTotals {
    /// How often it occurred in those steps.
    pub count: u64,
    /// Its time in them. Null where the driver's timestamps are invalid.
    pub total_ns: Option<Nanos>,
    /// How long its queue was idle just before it. 0 where `total_ns` is null.
    pub gap_ns: Nanos,
}

/// A command, a wait or a build at one place in a step. Repeats in a row share a place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StepCommand {
    /// Whether it is a kernel, a transfer, a wait or a build.
    pub kind: SpanKind,
    /// The kernel, the kind of transfer, or the call.
    pub name: Arc<str>,
    /// The queue that it was first seen on. Null for the host.
    pub queue: Option<u32>,
    /// Over all measured steps, as are the rest.
    pub count: u64,
    /// Those of `count` whose duration was measured.
    pub timed: u64,
    /// Null where the driver's timestamps are invalid.
    pub total_ns: Option<Nanos>,
    /// How long its queue was idle just before it. 0 where `total_ns` is null.
    pub gap_ns: Nanos,
    /// The same totals for the steps that the loop's `step_ns` is taken from.
    pub typical: Option<StepCommandTotals>,
}

impl StepCommand {
    /// Its totals in the typical steps, or in all if those lack it.
    pub fn usual(&self) -> StepCommandTotals {
        let Self { count, total_ns, gap_ns, .. } = *self;
        self.typical.filter(|typical| typical.count > 0).unwrap_or(StepCommandTotals {
            count,
            total_ns,
            gap_ns,
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlowStep {
    /// Counts the loop's steps from 1.
    pub number: u64,
    /// When it began, since the process's start.
    pub after_ns: Nanos,
    /// How long it lasted.
    pub duration_ns: Nanos,
    /// How many commands it had.
    pub commands: u64,
    /// Its longest command, build or gap, such as `forces` or `gap before forces`. Empty if none
    /// has a time.
    pub longest: String,
    /// How long `longest` lasted.
    pub longest_ns: Nanos,
}

impl Loop {
    /// Up to 16 consecutive groups of steps: the mean step and the blocks of each, the fastest first.
    fn groups(&self) -> Vec<(Nanos, Range<usize>)> {
        let (blocks, count) = (&self.history_ns, self.history_ns.len().min(GROUPS));
        let group = |at: usize| {
            let own = blocks.len() * at / count..blocks.len() * (at + 1) / count;
            let total = blocks[own.clone()].iter().copied().fold(0, Nanos::saturating_add);
            (total / own.len() as u64, own)
        };
        let mut groups: Vec<_> = (0..count).map(group).collect();
        groups.sort_by_key(|&(mean, _)| mean);
        groups
    }

    /// The middle half of the groups.
    fn typical_groups(&self) -> Vec<(Nanos, Range<usize>)> {
        let groups = self.groups();
        groups[groups.len() / 4..groups.len() - groups.len() / 4].to_vec()
    }

    /// In rising order.
    pub fn group_means(&self) -> Vec<Nanos> {
        self.groups().into_iter().map(|(mean, _)| mean).collect()
    }

    /// The indices into `history_ns` that `step_ns` is taken from.
    pub fn typical_blocks(&self) -> Vec<usize> {
        self.typical_groups().into_iter().flat_map(|(_, blocks)| blocks).collect()
    }

    /// What `step_ns` is set to.
    pub fn interquartile_mean(&self) -> Nanos {
        let middle = self.typical_groups();
        middle.iter().map(|&(mean, _)| mean).fold(0, Nanos::saturating_add)
            / middle.len().max(1) as u64
    }

    /// The totals of the typical steps. An older file has only those of all.
    pub fn usual(&self) -> StepTotals {
        let Self { total_ns, device_ns, idle_ns, waiting_ns, .. } = *self;
        self.typical.unwrap_or(StepTotals { total_ns, device_ns, idle_ns, waiting_ns })
    }

    /// Without them, `device_ns` and `idle_ns` say nothing.
    pub fn has_device_times(&self) -> bool {
        self.commands.iter().any(|command| command.queue.is_some() && command.total_ns.is_some())
    }

    /// A command's part of `step_ns`. One that no typical step has is no part of it.
    pub fn share(&self, command: &StepCommand) -> Option<f64> {
        let total_ns = command.typical.map_or(command.total_ns, |it| it.total_ns)?;
        Some(total_ns as f64 / self.usual().total_ns.max(1) as f64)
    }

    /// A total over all steps, for one step.
    pub fn per_step(&self, total: u64) -> f64 {
        total as f64 / self.steps.max(1) as f64
    }

    /// Whether about half of the steps or more lack it.
    pub fn is_occasional(&self, command: &StepCommand) -> bool {
        self.per_step(command.count) < 0.55
    }

    /// How often a kernel is launched in a step, on average.
    pub fn launches_per_step(&self, kernel: &str) -> f64 {
        let own = self.commands.iter().filter(|command| command.kind == SpanKind::Kernel);
        own.filter(|command| *command.name == *kernel)
            .map(|command| self.per_step(command.count))
            .sum()
    }

    /// The kernels and transfers of an average step.
    pub fn commands_per_step(&self) -> f64 {
        let on_device = self.commands.iter().filter(|command| command.queue.is_some());
        on_device.map(|command| self.per_step(command.count)).sum()
    }

    /// `forces`, or `blur after write`.
    pub fn marker_text(&self) -> String {
        let label = |name| KernelVariant::FIRST.label(name);
        let follows = self.marker_follows.as_ref().map(|name| format!(" after {}", label(name)));
        format!("{}{}", label(&self.marker), follows.unwrap_or_default())
    }
}
