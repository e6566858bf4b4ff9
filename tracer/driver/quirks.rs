//! What the tracer must do differently on each driver. See docs/internals/timing.md.

use super::dispatch::Dispatch;
use crate::wire::{TimingMethod, cl};

#[derive(Clone, Copy)]
pub struct Quirks {
    /// `clSetCommandQueueProperty` still works. Other drivers may have a null pointer in its slot.
    can_switch_profiling: bool,
    /// It has OpenCL 1.2's markers and barriers, and `clFlush` does not run the commands.
    can_use_twin: bool,
    /// Profiling slows the whole queue.
    shuns_forced_profiling: bool,
    /// A command buffer's event has the timestamps of a marker after its last command.
    pub times_only_end_of_replay: bool,
    /// Against the specification, a queue without profiling gives timestamps.
    pub always_gives_timestamps: bool,
    /// An unknown timestamp's name is `CL_INVALID_VALUE` even on a queue without profiling.
    pub checks_timestamp_name_first: bool,
    /// Any query of a running command blocks, and a held event keeps its buffers.
    pub needs_callbacks: bool,
    /// Commands stay queued until a flush, and asking for their status causes none.
    pub waits_for_flush: bool,
    /// Kernels run on threads of the process, so a faulty one kills it, and a callback on each is
    /// harmless. On Clover one makes `clSetUserEventStatus` wait for the command.
    pub runs_in_process: bool,
    /// A command's callback returns before the next command starts. Later versions of PoCL hand
    /// callbacks to another thread.
    pub calls_back_at_once: bool,
    /// An event's handle is invalid from its last release on, even in its own callback.
    pub forgets_released_events: bool,
    /// A program's handle is invalid from its last release on, even while it has kernels.
    pub forgets_released_programs: bool,
    /// A failed command's event is freed while the driver still uses it, unless someone holds it.
    pub frees_failed_events: bool,
    /// Against the specification, a queue's empty property list reads as none.
    pub forgets_empty_property_list: bool,
}

impl Quirks {
    pub fn of(dispatch: Dispatch, device: usize) -> Self {
        let platform = dispatch.platform_name(device);
        // Intel's driver for GPUs adds "Graphics" to the name.
        let [is_nvidia, is_oclgrind, is_rusticl, is_clover, is_intel_cpu] =
            ["NVIDIA CUDA", "Oclgrind", "rusticl", "Clover", "Intel(R) OpenCL"]
                .map(|name| platform == name.as_bytes());
        let is_pocl = platform == b"Portable Computing Language";
        let lacks_timer = is_rusticl
            && dispatch.value(&[device, cl::DEVICE_PROFILING_TIMER_RESOLUTION]) == Some(0u64);
        let version = dispatch.text_within(&[device, cl::DEVICE_VERSION], b"OpenCL 1.2".len());
        let platform_version = dispatch
            .value(&[device, cl::DEVICE_PLATFORM])
            .map(|platform| dispatch.text_within(&[platform, cl::PLATFORM_VERSION], 64));
        Self {
            runs_in_process: !is_rusticl
                && !is_clover
                && dispatch
                    .value(&[device, cl::DEVICE_TYPE])
                    .is_some_and(|kind: u64| kind & !1 == cl::DEVICE_TYPE_CPU),
            calls_back_at_once: platform_version
                .is_some_and(|version| version.starts_with(b"OpenCL 3.0 PoCL 3.")),
            can_switch_profiling: is_nvidia,
            can_use_twin: !is_oclgrind && version[..] >= b"OpenCL 1.2"[..],
            shuns_forced_profiling: is_rusticl && !lacks_timer,
            times_only_end_of_replay: is_intel_cpu || is_pocl,
            always_gives_timestamps: is_oclgrind || lacks_timer,
            checks_timestamp_name_first: is_clover,
            needs_callbacks: is_rusticl,
            waits_for_flush: is_rusticl,
            forgets_released_events: is_intel_cpu,
            forgets_released_programs: is_intel_cpu,
            frees_failed_events: is_pocl,
            forgets_empty_property_list: is_nvidia,
        }
    }

    /// How to time the commands of a queue that exists, and has no profiling.
    pub fn method_without_profiling(self, is_in_order: bool) -> TimingMethod {
        match self {
            Self { can_switch_profiling: true, .. } => TimingMethod::Switched,
            // Barriers would put an out-of-order queue in order.
            Self { can_use_twin: true, .. } if is_in_order => TimingMethod::TwinQueue,
            Self { always_gives_timestamps: true, .. } => TimingMethod::Own,
            _ => TimingMethod::Unavailable,
        }
    }

    /// Whether a new queue is given profiling that the program has not asked for.
    pub fn forces_profiling(self, is_in_order: bool, is_exact: bool) -> bool {
        match self.method_without_profiling(is_in_order) {
            TimingMethod::Switched => false,
            // A twin costs three more commands for each, and cannot time those behind user events.
            TimingMethod::TwinQueue => is_exact || !self.shuns_forced_profiling,
            _ => true,
        }
    }
}
