//! The lives of a program's objects: where they were created, and their use out of turn.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CountAndBytes, KernelId, KernelVariant, Nanos, ObjectKind};
use crate::units;

impl ObjectKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Context => "context",
            Self::Queue => "queue",
            Self::Program => "program",
            Self::Kernel => "kernel",
            Self::Memory => "buffer",
            Self::Event => "event",
        }
    }

    /// `1 queue`, `5,000 kernels`.
    pub fn counted(self, count: u64) -> String {
        units::plural(count, self.name(), &format!("{}s", self.name()))
    }
}

/// The kernels of one name, or the programs, queues or contexts, that one stack created in the
/// process's whole run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ObjectGroup {
    /// What kind of object they are.
    pub kind: ObjectKind,
    /// The `id` of the process's stack, or 0.
    pub stack: u32,
    /// The name of the kernels.
    pub kernel: Option<Arc<str>>,
    /// Tells apart kernels of one name, in the order of their creation. They may never be launched,
    /// so it is not the `variant` of their row in `kernels`.
    pub variant: KernelVariant,
    /// How many were created.
    pub created: u64,
    /// How many of them have not been released.
    pub live: u64,
    /// The most that were live at once.
    pub peak: u64,
    /// The time in the calls that created them.
    pub creating_ns: Nanos,
    /// The latest rise of `live`, if it has had several steps.
    pub growth: Option<Growth>,
}

impl ObjectGroup {
    pub fn kernel_label(&self) -> Option<String> {
        self.kernel.as_deref().map(|name| KernelVariant::FIRST.label(name))
    }
}

/// A rise in what one stack holds. It ends if the stack creates again after releasing over half.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Growth {
    /// What was held at its start.
    pub from: CountAndBytes,
    /// What was held at its latest high.
    pub to: CountAndBytes,
    /// The new highs that followed a launch.
    pub steps: u64,
    /// How many kernels the process had launched at its start.
    pub first_launch: u64,
    /// How many it had launched at the latest high.
    pub last_launch: u64,
    /// The most launches between two highs.
    pub longest_pause: u64,
}

/// The events of one kernel and work size, of one kind and rough size of transfer, or of all else.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EventGroup {
    /// The label of the kernel, if they are of launches.
    pub kernel: Option<String>,
    /// The `id` of the stack that most of them came from at their latest high, or 0. It is from a
    /// sample.
    pub stack: u32,
    /// The other stacks that kept some of them then, by the same sample.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_stacks: Vec<u32>,
    /// How many have not been released.
    pub live: u64,
    /// The rise of `live`, if it has had several steps. Not every high is a step.
    pub growth: Option<Growth>,
}

/// What the rules about objects rest on. It covers the process's whole run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ObjectEvidence {
    /// How many kernels the process has launched.
    pub launches: u64,
    /// The kinds of command of which it has held 16 events or more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventGroup>,
    /// Calls that were given a released handle.
    pub uses_after_release: Vec<UseAfterRelease>,
    /// Commands that used a mapped memory object.
    pub uses_while_mapped: Vec<UseWhileMapped>,
    /// Set if the process used OpenCL after a fork from one that had.
    pub fork: Option<Fork>,
}

/// A call was given a handle after the program's last release of it. Stacks are `id`s, or 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UseAfterRelease {
    /// The OpenCL function's name.
    pub call: String,
    /// What kind of object was released.
    pub kind: ObjectKind,
    /// The label of the released kernel, or of the one that has the object as `argument`.
    pub kernel: Option<String>,
    /// The index of the kernel's argument that holds the object, if the call is a launch.
    pub argument: Option<u32>,
    /// Where the call was made.
    pub stack: u32,
    /// Where the object was last released.
    pub release_stack: u32,
    /// Where it was created.
    pub creation_stack: u32,
}

/// The commands from one stack that used a mapped memory object. Stacks are `id`s, or 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UseWhileMapped {
    /// The name of the OpenCL function that enqueued them.
    pub call: String,
    /// The label of the kernel that has the object as `argument`.
    pub kernel: Option<String>,
    /// The index of the kernel's argument that holds the object, if they are launches.
    pub argument: Option<u32>,
    /// Where they were enqueued.
    pub stack: u32,
    /// How many there were.
    pub count: u64,
    /// The `id` of the first such memory object, which the keys below describe.
    pub buffer: u64,
    /// The object's size.
    pub bytes: u64,
    /// Where it was created.
    pub creation_stack: u32,
    /// Where it was mapped.
    pub map_stack: u32,
    /// The mapping lets the host write.
    pub is_mapped_for_writing: bool,
    /// How often it has been mapped and unmapped.
    pub mappings: MappingCounts,
    /// Some of the commands used another object.
    pub has_other_buffers: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MappingCounts {
    /// How many times the object has been mapped.
    pub maps: u64,
    /// How many times it has been unmapped.
    pub unmaps: u64,
    /// The program has released the object.
    pub is_released: bool,
}

/// The process was forked, without `exec`, from one that had used OpenCL.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fork {
    /// The pid of the process that it was forked from.
    pub parent_pid: u32,
    /// The `id` of the stack of its first OpenCL call.
    pub stack: u32,
}

/// What tells a process's [`ObjectGroup`]s apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectOrigin {
    pub kind: ObjectKind,
    pub stack: u32,
    pub kernel: Option<KernelId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ObjectEvent {
    Created {
        origin: ObjectOrigin,
        duration_ns: Nanos,
    },
    Released(ObjectOrigin),
    /// The process's launches so far, in their place among its creations.
    LaunchesCounted(u64),
    /// The program holds more events of a series than ever. `None` is for those of no series.
    EventsPeaked {
        series: Option<u32>,
        kernel: Option<String>,
        stack: u32,
        other_stacks: Vec<u32>,
        live: u64,
    },
    /// How many it holds now.
    EventsCounted {
        series: Option<u32>,
        live: u64,
    },
    UsedAfterRelease(Box<UseAfterRelease>),
    UsedWhileMapped(Box<UseWhileMapped>),
    MappingsCounted {
        buffer: u64,
        counts: MappingCounts,
    },
    Forked(Fork),
}
