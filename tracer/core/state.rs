//! All that the tracer knows of this process, and how that begins and ends.

use std::collections::HashSet;
use std::ffi::c_int;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{env, ptr};

use super::backlog::CommandLogs;
use super::pending::PendingQueues;
use super::series::SeriesTable;
use super::thread;
use crate::attach::{self, ReferenceCount};
use crate::failure::Failures;
use crate::hooks::command_buffer::CommandBuffers;
use crate::hooks::device::{ContextDevices, Devices};
use crate::hooks::memory::Pointers;
use crate::hooks::patterns::Patterns;
use crate::hooks::program::Program;
use crate::hooks::{Kernel, Memory, Queue};
use crate::inspection::capture::{self, Capturing};
use crate::inspection::change::Changes;
use crate::inspection::check::Check;
use crate::objects::events::Events;
use crate::objects::generations::Generations;
use crate::objects::held_events::OtherEvents;
use crate::objects::registry::Registry;
use crate::objects::{Objects, fork};
use crate::profiling::Gate;
use crate::runtime::handover::{self, Handover};
use crate::runtime::{Channel, Hashing, SpinLock, guard, lock, sanitizer, side_stack, system};
use crate::stacks::{self, Stacks};
use crate::wire::{self, Started, Untraced};

const MAX_UNTRACED_FEATURES: usize = 64;

static TRACER: AtomicPtr<Tracer> = AtomicPtr::new(ptr::null_mut());
/// This process has no cltop to report to.
static IS_OFF: AtomicBool = AtomicBool::new(false);
static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);

/// An attachment's is freed after the detach, so nothing that it makes may be leaked, and a
/// callback that names it must hold a reference from [`Self::references`].
pub struct Tracer {
    /// `None` under `cltop run`, whose tracer is never freed.
    pub references: Option<&'static ReferenceCount>,
    pub is_exact: bool,
    pub check: Option<Box<Check>>,
    pub changes: Option<Box<Changes>>,
    pub devices: Devices,
    pub series_table: SeriesTable,
    pub pending_queues: PendingQueues,
    pub contexts: Registry<ContextDevices>,
    pub queues: Registry<Arc<Queue>>,
    pub programs: Registry<Program>,
    pub builds: AtomicU64,
    /// The hashes of the sources that cltop has been sent.
    pub sent_sources: SpinLock<Vec<u64>>,
    pub kernels: Registry<Arc<Kernel>>,
    pub events: Events,
    pub memory: Registry<Memory>,
    pub command_buffers: CommandBuffers,
    pub pointers: Pointers,
    pub memory_generations: Generations,
    pub command_logs: CommandLogs,
    /// Held while a command goes through a twin queue, or is given profiling for itself alone.
    pub queue_changes: Gate,
    pub patterns: Patterns,
    pub objects: Objects,
    pub other_events: OtherEvents,
    pub capturing: Capturing,
    pub failures: Failures,
    stacks: Stacks,
    untraced: SpinLock<HashSet<String, Hashing>>,
    /// It is last, since the others write to it when they are dropped.
    pub channel: Channel,
}

impl Tracer {
    /// The first call attaches to cltop.
    pub fn get() -> Option<&'static Self> {
        // An injected tracer starts its threads itself, while it knows that it will not be freed.
        if system::is_injected() {
            return None;
        }
        let mut tracer = Self::current();
        if tracer.is_none() && !IS_OFF.load(Relaxed) {
            sanitizer::detect();
            let attach = || tracer = side_stack::run(Self::attach).flatten();
            sanitizer::unobserved(|| guard::completes(attach));
        }
        tracer
    }

    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null or a leaked box.
        unsafe { TRACER.load(Acquire).as_ref() }
    }

    /// Takes no lock, since a `fork` could copy it while it is held. Threads race instead.
    #[cold]
    fn attach() -> Option<&'static Self> {
        let directory = env::var_os(wire::DIRECTORY_VARIABLE);
        let attached = directory.as_deref().map(Path::new).and_then(|directory| {
            let attached = Self::attach_to(directory);
            if attached.is_none() {
                handover::report_miss(directory);
            }
            attached
        });
        IS_OFF.store(attached.is_none(), Relaxed);
        attached
    }

    /// For a program that cltop has attached to.
    pub fn for_attachment(
        channel: Channel,
        references: &'static ReferenceCount,
        is_exact: bool,
    ) -> Self {
        Self::install_handlers();
        Self {
            references: Some(references),
            is_exact,
            check: None,
            changes: None,
            ..Self::new(channel)
        }
    }

    #[inline(always)]
    pub fn is_attached(&self) -> bool {
        self.references.is_some()
    }

    pub fn set_current(tracer: Option<&'static Self>) {
        TRACER.store(tracer.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }

    fn install_handlers() {
        if !HAS_HANDLERS.swap(true, Relaxed) {
            // This copy of the standard library is the tracer's own, even in a Rust program.
            std::panic::set_hook(Box::new(|_| ()));
            system::pthread_atfork(
                Some(stacks::before_fork),
                Some(stacks::after_fork),
                Some(forget_parent),
            );
            system::on_exit(note_exit, 0);
        }
    }

    fn attach_to(directory: &Path) -> Option<&'static Self> {
        side_stack::leave(Self::install_handlers);
        let (channel, handover) = Handover::prepare(directory)?;
        capture::arm_if_requested(channel.region, directory);
        let tracer = Box::into_raw(Box::new(Self::new(channel)));
        if TRACER.compare_exchange(ptr::null_mut(), tracer, AcqRel, Acquire).is_ok()
            && handover.finish(directory).is_none()
        {
            TRACER.store(ptr::null_mut(), Release);
        }
        Self::current().inspect(|tracer| fork::note_first_call(tracer))
    }

    fn new(channel: Channel) -> Self {
        system::note_process_id();
        let command = system::command_line();

        channel.send(Started { command, rank: wire::rank(), at: system::now() });
        let (live, memory) = (&channel.region.live, &channel.region.memory);
        Self {
            channel,
            references: None,
            is_exact: env::var_os(wire::EXACT_VARIABLE).is_some_and(|value| value == "1"),
            check: Check::from_environment(),
            changes: Changes::from_environment(),
            devices: Devices::default(),
            series_table: SeriesTable::new(),
            pending_queues: PendingQueues::default(),
            contexts: Registry::new(&live.contexts),
            queues: Registry::new(&live.queues),
            programs: Registry::new(&live.programs),
            sent_sources: SpinLock::default(),
            builds: AtomicU64::new(0),
            kernels: Registry::new(&live.kernels),
            events: Events::new(&live.events),
            memory: Registry::new(&memory.live),
            command_buffers: CommandBuffers::default(),
            pointers: Pointers::default(),
            memory_generations: Generations::new(),
            command_logs: CommandLogs::default(),
            queue_changes: Gate::default(),
            patterns: Patterns::default(),
            objects: Objects::default(),
            other_events: OtherEvents::default(),
            capturing: Capturing::default(),
            failures: Failures::default(),
            stacks: Stacks::default(),
            untraced: SpinLock::default(),
        }
    }

    /// The number of the calling thread's stack.
    #[inline]
    pub fn stack(&self) -> u32 {
        self.stacks.current(&self.channel)
    }

    /// Says, once, that the program uses something that the figures leave out.
    pub fn note_untraced(&self, feature: &str) {
        let mut noted = lock(&self.untraced);
        if noted.len() < MAX_UNTRACED_FEATURES && !noted.contains(feature) {
            noted.insert(feature.to_owned());
            self.channel.send(Untraced { feature: feature.into() });
        }
    }
}

/// A forked child must not write to its parent's records. If it calls OpenCL, it attaches afresh.
extern "C" fn forget_parent() {
    stacks::after_fork();
    thread::forget_all();
    TRACER.store(ptr::null_mut(), Release);
}

/// The driver may be half gone by now, so nothing more is asked of it. Hooks keep working for the
/// destructors that follow.
extern "C" fn note_exit(status: c_int, _: usize) {
    attach::with_tracer(|tracer| {
        tracer.channel.region.exit.store(wire::EXITED | u64::from(status as u8), Relaxed);
    });
}
