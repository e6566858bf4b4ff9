//! Kernels and their timings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Caller, CodeHash, DeviceId, Distribution, Frame, KernelArgument, KernelId, KernelVariant,
    Nanos, Phases, ProcessId, Sample, StackShares, Stratum, TimeSeries, Total, WaitEvidence,
    reweighted, shares_by_stack, total_of_row,
};

/// The name of the benchmarks' kernel that does nothing.
pub const EMPTY_KERNEL: &str = "empty";
/// The name of the row that holds the kernels past the limit on rows.
pub const OTHER_KERNELS: &str = "(other kernels)";
/// The work sizes that one kernel's launches are split by.
pub const MAX_SHAPES: usize = 32;
/// A first launch is start-up if it takes this long, and this many times the kernel's median.
const MIN_COMPILING_LAUNCH: Nanos = 10 * super::clock::MILLISECOND;
const MIN_COMPILING_FACTOR: u64 = 20;

/// The work sizes of a launch. Dimensions that it does not use are 0, as is a local size that was
/// left to the driver.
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
pub struct WorkSize {
    /// Work-items in each dimension.
    pub global: [u64; 3],
    /// A work-group's size in each dimension.
    pub local: [u64; 3],
}

/// A kernel's launches with one work size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shape {
    /// Null for the launches past the limit on work sizes.
    pub work_size: Option<WorkSize>,
    /// Always exact.
    pub launches: u64,
    /// Those whose duration was kept.
    pub timed: u64,
    /// Their durations from START to END.
    pub running: Distribution,
    /// While it is traced, the row's total and its error are made from this.
    #[serde(skip)]
    pub sample: Sample,
    /// While it is traced, the row's `by_stack` is made from these.
    #[serde(skip)]
    pub by_stack: StackShares,
}

impl Shape {
    /// Adds a timed command that stands for `weight`.
    pub fn record(&mut self, duration: Nanos, weight: u64) {
        self.timed += 1;
        self.running.record(duration, weight);
        self.sample.record(duration, weight);
    }
}

/// A kernel's resource use, as the driver reports it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelResources {
    /// `CL_KERNEL_WORK_GROUP_SIZE`.
    pub work_group_limit: Option<u64>,
    /// `CL_KERNEL_PRIVATE_MEM_SIZE`, for each work-item.
    pub private_memory_bytes: Option<u64>,
    /// `CL_KERNEL_LOCAL_MEM_SIZE`, for each work-group.
    pub local_memory_bytes: Option<u64>,
}

/// All launches of one kernel by one process on one device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Kernel {
    /// Null in a row that was merged from several processes.
    pub pid: Option<u32>,
    /// The `id` of the process that launched it.
    pub process: ProcessId,
    /// The device that it ran on.
    pub device: DeviceId,
    /// Whole, and mangled if the program has it so.
    pub name: String,
    /// Which of the run's kernels of this name it is, from 1.
    pub variant: KernelVariant,
    /// Tells it from others of its name, in any process or run. Null in older files.
    pub code: Option<CodeHash>,
    /// Always exact.
    pub launches: u64,
    /// Launches whose duration was kept. With fewer than `launches`, the times are estimates.
    pub timed: u64,
    /// Timed launches with at least one invalid interval.
    pub rejected: u64,
    /// Those of `rejected` whose duration was valid, so that `timed` counts them too.
    #[serde(skip)]
    pub partly_rejected: u64,
    /// Those of `launches` that came from command buffers. Their time is in the row of the
    /// command buffer, and not in this one.
    pub replayed_launches: u64,
    /// Launches of one work-item that came straight after another kernel's.
    pub trailing_launches: u64,
    /// The events of its launches that the program has not released.
    pub live_events: u64,
    /// The time of all launches, from START to END.
    pub total_ns: Option<Nanos>,
    /// Half the 95% interval of `total_ns`, and 0 if all were timed. Null if it is not known, as in
    /// older files.
    pub total_error_ns: Option<Nanos>,
    /// The median launch, from START to END.
    pub p50_ns: Option<Nanos>,
    /// The 90th percentile, from START to END.
    pub p90_ns: Option<Nanos>,
    /// The 99th percentile, from START to END.
    pub p99_ns: Option<Nanos>,
    /// The longest timed launch, from START to END.
    pub max_ns: Option<Nanos>,
    /// The first launch, unless it came before a reset.
    pub first_ns: Option<Nanos>,
    /// The launches' time in each state.
    pub phases: Phases,
    /// Its launches by work size.
    pub shapes: Vec<Shape>,
    /// What the driver says that it needs.
    pub resources: KernelResources,
    /// Those of its latest launch.
    pub arguments: Vec<KernelArgument>,
    /// The `id` of the process's latest build that it came from. `resources` are that build's.
    pub build: Option<u64>,
    /// How many builds it has been launched from.
    pub builds: u64,
    /// The history of its rate.
    pub launches_per_second: TimeSeries,
    /// The call sites that launched it, with the most launches first.
    pub callers: Vec<Caller>,
    /// Its timed launches by the stack that enqueued them.
    #[serde(skip_serializing_if = "StackShares::is_empty")]
    pub by_stack: StackShares,
    /// While it is traced, this bounds or widens the error.
    #[serde(skip)]
    pub waits: WaitEvidence,
    /// Each work size's median before the latest reset.
    #[serde(skip)]
    pub earlier_ns: BTreeMap<Option<WorkSize>, Nanos>,
}

impl Kernel {
    pub fn id(&self) -> KernelId {
        KernelId { name: self.name.as_str().into(), variant: self.variant }
    }

    pub fn is(&self, id: &KernelId) -> bool {
        self.variant == id.variant && *self.name == *id.name
    }

    /// `k`, or `k #2`: demangled, and shortened if it is long.
    pub fn label(&self) -> String {
        self.variant.label(&self.name)
    }

    pub fn full_label(&self) -> String {
        self.variant.full_label(&self.name)
    }

    /// The site that launched it most often.
    pub fn main_site(&self) -> Option<&Frame> {
        self.callers.iter().find_map(|caller| caller.site.as_deref())
    }

    /// Those that the program enqueued one by one.
    pub fn direct_launches(&self) -> u64 {
        self.launches.saturating_sub(self.replayed_launches)
    }

    pub fn total(&self) -> Option<Total> {
        Some(Total::of_row(self.total_ns?, self.total_error_ns, self.is_estimated()))
    }

    pub fn is_estimated(&self) -> bool {
        self.timed < self.direct_launches()
    }

    /// How much longer than usual its first launch took, if by so much that it must have compiled.
    pub fn warm_up_ns(&self) -> Option<Nanos> {
        let (first, usual) = (self.first_ns?, self.p50_ns?);
        (first > MIN_COMPILING_LAUNCH.max(usual.saturating_mul(MIN_COMPILING_FACTOR)))
            .then(|| first - usual)
    }

    /// What kernels are ranked by: the total without start-up.
    pub fn steady_total_ns(&self) -> Option<Nanos> {
        Some(self.total_ns?.saturating_sub(self.warm_up_ns().unwrap_or(0)))
    }

    /// The row for a work size. Past [`MAX_SHAPES`], new sizes share the row without one.
    pub fn shape(&mut self, work_size: Option<WorkSize>) -> &mut Shape {
        let find = |wanted| self.shapes.iter().position(|shape| shape.work_size == wanted);
        let has_room = self.shapes.len() < MAX_SHAPES;
        let work_size = work_size.filter(|_| has_room || find(work_size).is_some());
        let row = find(work_size).unwrap_or_else(|| {
            self.shapes.push(Shape { work_size, ..Shape::default() });
            self.shapes.len() - 1
        });
        &mut self.shapes[row]
    }

    /// Adds another row's launches. Totals add, since the rows may be sampled at different rates.
    pub fn merge(&mut self, other: &Self) {
        #[rustfmt::skip]
        let Self {
            callers, by_stack, launches, timed, rejected, partly_rejected, replayed_launches,
            trailing_launches, live_events, phases, shapes, code, first_ns, total_ns,
            total_error_ns: _, waits: _,
            pid: _, process: _, device: _, name: _, variant: _, p50_ns: _, p90_ns: _, p99_ns: _,
            max_ns: _, resources: _, arguments: _, build: _, builds: _, launches_per_second: _,
            earlier_ns: _,
        } = other;
        self.code = self.code.or(*code);
        self.first_ns = self.first_ns.max(*first_ns);
        self.by_stack.merge((self.launches, self.total_ns), by_stack, (*launches, *total_ns));
        self.callers = Caller::group(self.callers.iter().chain(callers).cloned());
        let total = Total::sum([self.total(), other.total()]);
        self.launches = self.launches.saturating_add(*launches);
        self.timed = self.timed.saturating_add(*timed);
        self.rejected = self.rejected.saturating_add(*rejected);
        self.partly_rejected = self.partly_rejected.saturating_add(*partly_rejected);
        self.replayed_launches = self.replayed_launches.saturating_add(*replayed_launches);
        self.trailing_launches = self.trailing_launches.saturating_add(*trailing_launches);
        self.live_events = self.live_events.saturating_add(*live_events);
        self.phases.merge(phases);
        self.shapes.iter_mut().for_each(|shape| shape.by_stack = StackShares::default());
        for Shape { work_size, launches, timed, running, sample, by_stack: _ } in shapes {
            let shape = self.shape(*work_size);
            shape.launches = shape.launches.saturating_add(*launches);
            shape.timed = shape.timed.saturating_add(*timed);
            shape.running.merge(running);
            shape.sample.merge(sample);
        }
        self.summarize();
        self.total_ns = total.map(|total| total.ns);
        self.total_error_ns = total.and_then(|total| total.error_ns);
    }

    /// Clears the counts and timings. What describes the kernel, or is still live, stays.
    pub fn reset(&mut self) {
        #[rustfmt::skip]
        let Self {
            callers, by_stack, launches, timed, rejected, partly_rejected, replayed_launches,
            trailing_launches, total_ns, p50_ns, p90_ns, p99_ns, max_ns, phases, shapes,
            launches_per_second, first_ns, earlier_ns, total_error_ns, waits,
            pid: _, process: _, device: _, name: _, variant: _, code: _, live_events: _,
            resources: _, arguments: _, build: _, builds: _,
        } = self;
        earlier_ns.extend(
            shapes.iter().filter_map(|shape| Some((shape.work_size, shape.running.median()?))),
        );
        *first_ns = None;
        (*callers, *by_stack, *total_error_ns, *waits) = Default::default();
        (*launches, *replayed_launches, *trailing_launches) = (0, 0, 0);
        (*timed, *rejected, *partly_rejected) = (0, 0, 0);
        (*total_ns, *p50_ns, *p90_ns, *p99_ns, *max_ns) = (None, None, None, None, None);
        (*phases, *shapes, *launches_per_second) = Default::default();
    }

    /// Counts every timed launch as rejected, for a device whose clock proved unreliable.
    pub fn reject_timings(&mut self) {
        #[rustfmt::skip]
        let Self {
            callers, by_stack, timed, rejected, partly_rejected, phases, shapes, first_ns,
            earlier_ns,
            pid: _, process: _, device: _, name: _, variant: _, code: _, launches: _,
            replayed_launches: _, trailing_launches: _, live_events: _, total_ns: _, p50_ns: _,
            p90_ns: _, p99_ns: _, max_ns: _, resources: _, arguments: _, build: _, builds: _,
            launches_per_second: _, total_error_ns: _, waits: _,
        } = self;
        earlier_ns.clear();
        *first_ns = None;
        by_stack.reject_timings();
        callers.iter_mut().for_each(|caller| caller.total_ns = None);
        *rejected += std::mem::take(timed) - std::mem::take(partly_rejected);
        *phases = Phases::default();
        for Shape { timed, running, sample, work_size: _, launches: _, by_stack: _ } in shapes {
            (*timed, *running, *sample) = Default::default();
        }
        self.summarize();
    }

    pub fn strata(&self) -> impl ExactSizeIterator<Item = Stratum<'_>> + Clone {
        (self.shapes.iter()).map(|shape| Stratum {
            count: shape.launches,
            timed: shape.timed,
            running: &shape.running,
            sample: &shape.sample,
            by_stack: &shape.by_stack,
            earlier_ns: self.earlier_ns.get(&shape.work_size).copied(),
        })
    }

    /// Brings the total, the percentiles and the shares up to date with the histograms.
    pub fn summarize(&mut self) {
        if let Some(running) = reweighted(self.strata(), self.timed) {
            self.phases.running = running;
        }
        if let Some(by_stack) = shares_by_stack(self.strata()) {
            self.by_stack = by_stack;
        }
        let running = &self.phases.running;
        (self.total_ns, self.total_error_ns) =
            total_of_row(self.strata(), running, self.direct_launches(), self.waits);
        [self.p50_ns, self.p90_ns, self.p99_ns] = [0.5, 0.9, 0.99].map(|at| running.quantile(at));
        self.max_ns = running.max();
    }
}
