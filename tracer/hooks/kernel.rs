//! Kernels and their launches.

use std::cell::Cell;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::argument::same_words;
use super::argument_slots::{Arguments, Slot};
use super::patterns::UNNAMED;
use super::program;
use super::queue::Queue;
use crate::core::series::{Key, Series};
use crate::core::{Invocation, Thread, Tracer, narrow};
use crate::driver::Dispatch;
use crate::inspection::{capture, change};
use crate::objects::launch_checks::HAZARDS;
use crate::objects::written_arguments::WrittenArguments;
use crate::objects::{Creation, launch_checks, released};
use crate::runtime::allocator;
use crate::runtime::thread_cache::Borrowed;
use crate::wire::{KernelDescribed, ObjectKind, Role, cl};

const NO_DEVICE: u32 = u32::MAX;

pub struct Kernel {
    /// The number of its name and code. There is none past the limit.
    pub name: Option<u32>,
    pub program: usize,
    build: Option<u64>,
    /// The device of its latest successful launch.
    pub launched_on: AtomicU32,
    /// Tells the threads' caches that its handle may come to mean another kernel.
    is_released: AtomicBool,
    pub arguments: Arguments,
    pub written: WrittenArguments,
}

/// A kernel in a thread's cache, with all that a shortcut needs to repeat its latest launch.
#[repr(C, align(64))]
pub struct CachedKernel {
    pub handle: usize,
    pub slots: Arc<[Slot]>,
    pub kernel: Arc<Kernel>,
    /// The [`launch_checks::generation`] at which it and its arguments were last found sound.
    pub checked_at: Cell<u64>,
    pub latest_launch: LatestLaunch,
}

#[repr(C)]
pub struct LatestLaunch {
    /// `None` before the first.
    pub series: Option<&'static Series>,
    /// The device, once the launch has succeeded and if a shortcut may repeat it.
    pub repeatable_on: u32,
    pub name: u32,
    /// From 1 to 3, if it is repeatable.
    pub dimensions: u8,
    pub is_one_item: bool,
    device: u32,
    pub work_size: [u64; 6],
}

impl CachedKernel {
    #[inline(always)]
    pub fn is_for(&self, handle: usize) -> bool {
        self.handle == handle && !self.kernel.is_released.load(Relaxed)
    }

    #[inline]
    pub fn series(&mut self, tracer: &Tracer, device: u32, work_size: [u64; 6]) -> &'static Series {
        let latest = &mut self.latest_launch;
        let is_same = latest.device == device && same_words(&latest.work_size, &work_size);
        latest.series.filter(|_| is_same).unwrap_or_else(|| {
            let key = Key::Kernel { device, name: self.kernel.name, work_size: Some(work_size) };
            let series = tracer.series_table.series(&tracer.channel, key);
            (latest.device, latest.work_size, latest.repeatable_on) =
                (device, work_size, NO_DEVICE);
            latest.series.insert(series)
        })
    }

    /// Whether it is still sound, if that can be told without a lock. Some other kernel or memory
    /// object has been released since it was checked.
    #[inline(never)]
    pub fn check_again(&self, tracer: &Tracer) -> bool {
        let generation = HAZARDS.generation.load(Acquire);
        let is_sound = HAZARDS.mapped_arguments.load(Relaxed) == 0
            && self.is_for(self.handle)
            && self.kernel.arguments.are_current(tracer);
        if is_sound {
            self.checked_at.set(generation);
        }
        is_sound
    }
}

/// The kernel behind a handle. One that was made out of sight is added now.
#[inline(always)]
pub fn find(
    thread: &Thread,
    dispatch: Dispatch,
    handle: usize,
) -> Option<Borrowed<'_, Box<CachedKernel>>> {
    let load = || load(thread.tracer, dispatch, handle);
    thread.kernels.get_or_load(handle, |cached| cached.is_for(handle), load)
}

#[inline(never)]
fn load(tracer: &Tracer, dispatch: Dispatch, handle: usize) -> Option<Box<CachedKernel>> {
    let known = tracer.kernels.with(handle, |kernel| kernel.clone());
    let adopt =
        || register(tracer, dispatch, handle).inspect(|_| tracer.kernels.mark_adopted(handle));
    let kernel = known.or_else(adopt)?;
    Some(Box::new(CachedKernel {
        handle,
        slots: kernel.arguments.slots.clone(),
        checked_at: launch_checks::UNCHECKED.into(),
        latest_launch: LatestLaunch {
            series: None,
            repeatable_on: NO_DEVICE,
            name: kernel.name.unwrap_or(UNNAMED),
            dimensions: 0,
            is_one_item: false,
            device: NO_DEVICE,
            work_size: [0; 6],
        },
        kernel,
    }))
}

fn register(tracer: &Tracer, dispatch: Dispatch, handle: usize) -> Option<Arc<Kernel>> {
    allocator::require_room();
    // A changed kernel is counted as the one that it stands for, without that one's source.
    let original = change::original_of(tracer, handle);
    let program = dispatch.value(&[original.unwrap_or(handle), cl::KERNEL_PROGRAM])?;
    let name = dispatch.text(&[handle, cl::KERNEL_FUNCTION_NAME]);
    let count = dispatch.value::<u32>(&[handle, cl::KERNEL_NUM_ARGS]).unwrap_or(0);
    let code = program::code_hash(tracer, dispatch, program);
    let kernel = Arc::new(Kernel {
        name: tracer.series_table.name(&tracer.channel, name, code),
        build: tracer
            .programs
            .with(program, |program| program.latest_build)
            .flatten()
            .filter(|_| original.is_none()),
        launched_on: AtomicU32::new(NO_DEVICE),
        is_released: AtomicBool::new(false),
        arguments: Arguments::new(count as usize),
        written: WrittenArguments::default(),
        program,
    });
    let stale = tracer.kernels.insert(handle, kernel.clone());
    stale.inspect(|stale| mark_released(stale));
    Some(kernel)
}

fn register_new(
    tracer: &'static Tracer,
    dispatch: Dispatch,
    handle: usize,
    creation: &mut Creation,
) -> Option<Arc<Kernel>> {
    let kernel = register(tracer, dispatch, handle)?;
    creation.report(tracer, &tracer.kernels, handle, kernel.name);
    Some(kernel)
}

fn mark_released(kernel: &Kernel) {
    kernel.is_released.store(true, Relaxed);
    kernel.arguments.forbid_shortcuts(0..);
    launch_checks::check_again();
}

pub fn create(tracer: &'static Tracer, invocation: &mut Invocation) {
    program::expect_built(tracer, invocation);
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    if let Some(handle) = invocation.created() {
        register_new(tracer, invocation.dispatch, handle, creation);
    }
}

pub fn clone(tracer: &'static Tracer, invocation: &mut Invocation) {
    let original = invocation.subject();
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    if let Some(clone) = invocation
        .created()
        .and_then(|handle| register_new(tracer, invocation.dispatch, handle, creation))
        && let Some(original) = tracer.kernels.with(original, |kernel| kernel.clone())
    {
        clone.arguments.copy_from(&original.arguments);
    }
}

pub fn release(tracer: &Tracer, invocation: &Invocation) {
    if let Some(kernel) = released::release(tracer, invocation, ObjectKind::Kernel, &tracer.kernels)
    {
        mark_released(&kernel);
        capture::kept_programs::release_if_unused(tracer, invocation.dispatch, kernel.program);
    }
}

pub fn create_all(tracer: &'static Tracer, invocation: &mut Invocation) {
    create_all_as(tracer, invocation, |handle| handle);
}

/// The program gets what `substitute` gives for each kernel.
pub fn create_all_as(
    tracer: &'static Tracer,
    invocation: &mut Invocation,
    substitute: impl Fn(usize) -> usize,
) {
    let [room, kernels, count_out] = invocation.each([Role::Room, Role::ListOut, Role::CountOut]);
    program::expect_built(tracer, invocation);
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    let mut own_count = 0u32;
    let count_out = if count_out == 0 { &raw mut own_count as usize } else { count_out };
    if kernels != 0 && invocation.forward_with(Role::CountOut, count_out) {
        // SAFETY: the driver has just written the count, and that many kernels.
        let handles = unsafe {
            slice::from_raw_parts_mut(
                kernels as *mut usize,
                narrow(room).min(*(count_out as *const u32) as usize),
            )
        };
        for handle in handles {
            *handle = substitute(*handle);
            register_new(tracer, invocation.dispatch, *handle, creation);
        }
    }
}

/// Local memory depends on the arguments, so this waits for a launch.
#[cold]
pub fn describe(tracer: &Tracer, queue: &Queue, handle: usize, kernel: &Kernel) {
    let is_new =
        |&name: &u32| tracer.series_table.needs_description(name, kernel.build, queue.device);
    let Some(name) = kernel.name.filter(is_new) else { return };
    let ask = |query| queue.dispatch.value(&[handle, queue.device_handle, query]);
    tracer.channel.send(KernelDescribed {
        kernel: name,
        device: queue.device,
        build: kernel.build,
        work_group_limit: ask(cl::KERNEL_WORK_GROUP_SIZE),
        private_memory_bytes: ask(cl::KERNEL_PRIVATE_MEM_SIZE),
        local_memory_bytes: ask(cl::KERNEL_LOCAL_MEM_SIZE),
    });
}
