//! Memory objects and their totals.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BufferKind, DeviceId, Frame, KernelVariant, Nanos, ProcessId, TimeSeries};

/// OpenCL's `cl_mem_flags` bits.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct MemoryFlags(pub u64);

impl MemoryFlags {
    /// Short names of the bits that are set, the kernels' access first.
    pub fn names(self) -> Vec<&'static str> {
        const OTHERS: [(u32, &str); 8] = [
            (3, "use-host"),
            (4, "alloc-host"),
            (5, "copy-host"),
            (7, "host-wo"),
            (8, "host-ro"),
            (9, "host-none"),
            (10, "fine-grain"),
            (11, "atomics"),
        ];
        let is_set = |bit: u32| self.0 >> bit & 1 == 1;
        let access = match (is_set(1), is_set(2)) {
            (true, _) => "wo",
            (_, true) => "ro",
            _ => "rw",
        };
        let others = OTHERS.iter().filter(|&&(bit, _)| is_set(bit)).map(|&(_, name)| name);
        [access].into_iter().chain(others).collect()
    }
}

/// A memory object that its program has not released.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Buffer {
    /// The pid of the process that created it.
    pub pid: u32,
    /// The `id` of that process.
    pub process: ProcessId,
    /// Counts the process's memory objects from 1. Drivers reuse handles; these never repeat.
    pub id: u64,
    /// A buffer, an image, SVM or another kind of memory.
    pub kind: BufferKind,
    /// Its context's device. In a context of several, the first on which a command used it.
    pub device: DeviceId,
    /// The further devices on which commands have used it. It counts on each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_devices: Vec<DeviceId>,
    /// Its context has several devices, and no command has used it. It counts on none of them, and
    /// `device` is only one of the context's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unplaced: bool,
    /// The bytes in use, which is less than the capacity in a growable array.
    pub size_bytes: u64,
    /// The bytes requested from the driver.
    pub capacity_bytes: u64,
    /// The `cl_mem_flags` that it was created with.
    pub flags: MemoryFlags,
    /// The object whose storage this one shares. Shared storage is counted once.
    pub parent: Option<u64>,
    /// What a benchmark uses it for, or an image's dimensions.
    pub label: Option<Arc<str>>,
    /// When it was created.
    pub created_ns: Nanos,
    /// It existed before cltop attached. `created_ns` is then when cltop first saw it used, and it
    /// has no site.
    pub predates_attach: bool,
    /// Bytes that transfer commands put into it.
    pub bytes_in: u64,
    /// Bytes that transfer commands took out of it.
    pub bytes_out: u64,
    /// How many transfers went into it. Only a traced program's are counted.
    pub transfers_in: u64,
    /// How many transfers came out of it. Only a traced program's are counted.
    pub transfers_out: u64,
    /// The first 32 launched kernels that it was an argument of.
    pub kernels: Vec<Arc<str>>,
    /// The variants of `kernels`, in the same order. Those past its end are 1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernel_variants: Vec<KernelVariant>,
    /// Where the program created it: the `site` of its stack.
    pub site: Option<Arc<Frame>>,
    /// The `id` of the process's stack that created it. A benchmark's buffers have none.
    pub stack: Option<u32>,
}

/// Requested bytes, now and at most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryUse {
    /// Requested and not released.
    pub live_bytes: u64,
    /// The highest that `live_bytes` has been.
    pub peak_bytes: u64,
}

impl MemoryUse {
    pub fn set(&mut self, live_bytes: u64) {
        self.live_bytes = live_bytes;
        self.peak_bytes = self.peak_bytes.max(live_bytes);
    }
}

/// The bytes that all running programs have requested on one device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceMemory {
    /// The device that the memory is booked to.
    pub device: DeviceId,
    /// Requested and not released.
    pub live_bytes: u64,
    /// The highest that `live_bytes` has been.
    pub peak_bytes: u64,
    /// The most that was live in each second.
    pub history: TimeSeries,
}
