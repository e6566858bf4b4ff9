//! Kernels and their launches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::argument::{self, Arguments, same_words};
use super::command::{self, Command};
use super::queue::{self, Queue};
use super::{patterns, program};
use crate::cache::Borrowed;
use crate::dispatch::Dispatch;
use crate::failure;
use crate::invocation::{Invocation, array, narrow};
use crate::objects::access::WrittenArguments;
use crate::objects::{Creation, launches, released};
use crate::series::{Key, Series};
use crate::state::Tracer;
use crate::thread::Thread;
use crate::wire::{Call, KernelDescribed, Misuse, ObjectKind};
use crate::{allocator, capture};

const FUNCTION_NAME: usize = 0x1190;
const NUM_ARGS: usize = 0x1191;
const PROGRAM: usize = 0x1194;
const WORK_GROUP_SIZE: usize = 0x11b0;
const LOCAL_MEM_SIZE: usize = 0x11b2;
const PRIVATE_MEM_SIZE: usize = 0x11b4;
const NATIVE_KERNEL: &str = "(native kernel)";
const NO_DEVICE: u32 = u32::MAX;

pub struct Kernel {
    /// The number of its name and code. There is none past the limit.
    pub name: Option<u32>,
    pub program: usize,
    build: Option<u64>,
    /// The device of its latest successful launch.
    launched_on: AtomicU32,
    /// Tells the threads' caches that its handle may come to mean another kernel.
    is_released: AtomicBool,
    pub arguments: Arguments,
    pub written: WrittenArguments,
}

/// A kernel in a thread's cache.
pub struct CachedKernel {
    handle: usize,
    pub kernel: Arc<Kernel>,
    /// The [`launches::generation`] at which it and its arguments were last found sound.
    pub checked_at: u64,
    /// The device and work size of the thread's latest launch of it, and their series.
    latest_launch: Option<(u32, [u64; 6], &'static Series)>,
}

impl CachedKernel {
    #[inline(always)]
    pub fn is_for(&self, handle: usize) -> bool {
        self.handle == handle && !self.kernel.is_released.load(Relaxed)
    }

    #[inline]
    pub fn series(&mut self, tracer: &Tracer, device: u32, work_size: [u64; 6]) -> &'static Series {
        let is_same =
            |latest: &&(u32, [u64; 6], _)| latest.0 == device && same_words(&latest.1, &work_size);
        self.latest_launch.as_ref().filter(is_same).map(|&(.., series)| series).unwrap_or_else(
            || {
                let key =
                    Key::Kernel { device, name: self.kernel.name, work_size: Some(work_size) };
                let series = tracer.series_table.series(&tracer.channel, key);
                self.latest_launch = Some((device, work_size, series));
                series
            },
        )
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
        kernel,
        checked_at: launches::UNCHECKED,
        latest_launch: None,
    }))
}

fn register(tracer: &Tracer, dispatch: Dispatch, handle: usize) -> Option<Arc<Kernel>> {
    allocator::require_room();
    let program = dispatch.value(Call::clGetKernelInfo, &[handle, PROGRAM])?;
    let name = dispatch.text(Call::clGetKernelInfo, &[handle, FUNCTION_NAME], usize::MAX);
    let count = dispatch.value::<u32>(Call::clGetKernelInfo, &[handle, NUM_ARGS]).unwrap_or(0);
    let code = program::code_hash(tracer, dispatch, program);
    let kernel = Arc::new(Kernel {
        name: tracer.series_table.name(&tracer.channel, name, code),
        build: tracer.programs.with(program, |program| program.latest_build).flatten(),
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
    launches::check_again();
}

pub fn create(tracer: &'static Tracer, it: &mut Invocation) {
    program::expect_built(tracer, it);
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    if let Some(handle) = it.created() {
        register_new(tracer, it.dispatch, handle, creation);
    }
}

pub fn clone(tracer: &'static Tracer, it: &mut Invocation) {
    let [original] = it.arguments();
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    if let Some(clone) =
        it.created().and_then(|handle| register_new(tracer, it.dispatch, handle, creation))
        && let Some(original) = tracer.kernels.with(original, |kernel| kernel.clone())
    {
        clone.arguments.copy_from(&original.arguments);
    }
}

pub fn release(tracer: &Tracer, it: &Invocation) {
    if let Some(kernel) = released::release(tracer, it, ObjectKind::Kernel, &tracer.kernels) {
        mark_released(&kernel);
        capture::programs::release_if_unused(tracer, it.dispatch, kernel.program);
    }
}

pub fn create_all(tracer: &'static Tracer, it: &mut Invocation) {
    let [_program, room, kernels, count_out] = it.arguments();
    program::expect_built(tracer, it);
    let creation = &mut Creation::begin(ObjectKind::Kernel);
    let mut own_count = 0u32;
    let count_out = if count_out == 0 { &raw mut own_count as usize } else { count_out };
    if kernels != 0 && it.forward_changed(|arguments| arguments[3] = count_out) {
        // SAFETY: the driver has just written the count, and that many kernels.
        let handles =
            unsafe { array(kernels, narrow(room).min(*(count_out as *const u32) as usize)) };
        for &handle in handles {
            register_new(tracer, it.dispatch, handle, creation);
        }
    }
}

#[inline(never)]
pub fn launch(thread: &Thread, it: &mut Invocation) {
    let (tracer, [_queue, handle]) = (thread.tracer, it.arguments());
    let Some(queue) = &queue::of(thread, it) else { return };
    let cached = thread.kernels.get(handle, |cached| {
        cached.handle == handle && cached.checked_at == launches::generation()
    });
    let Some(cached) = &mut cached.or_else(|| launches::checked_kernel(thread, it, queue)) else {
        return;
    };
    let (work_size, items) = work_size(it);
    let series = cached.series(tracer, queue.device, work_size);
    let kernel = &cached.kernel;
    if items == Some(0) {
        patterns::suspect(tracer, it, Misuse::ZeroSize);
    }
    let is_first = kernel.launched_on.load(Relaxed) != queue.device;
    if is_first {
        failure::announce(tracer, it.dispatch, handle, kernel, series.id);
    }
    let detail = kernel.arguments.publish(tracer);
    if !command::enqueue(
        thread,
        it,
        queue,
        &Command { series, bytes: 0, detail, blocking_flag: None },
    ) {
        return;
    }
    patterns::launched(thread, queue, kernel.name, items == Some(1));
    if is_first {
        kernel.launched_on.store(queue.device, Relaxed);
        describe(tracer, queue, handle, kernel);
    }
}

pub fn launch_native(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    let Some(queue) = &queue::of(thread, it) else { return };
    let name = tracer.series_table.name(&tracer.channel, NATIVE_KERNEL.into(), 0);
    let key = Key::Kernel { device: queue.device, name, work_size: None };
    let series = tracer.series_table.series(&tracer.channel, key);
    let detail = Arguments::new(0).publish(tracer);
    let command = Command { series, bytes: 0, detail, blocking_flag: None };
    if command::enqueue(thread, it, queue, &command) {
        patterns::launched(thread, queue, name, false);
        argument::bind_native(tracer, it, name);
    }
}

/// The global and local sizes, and the number of work-items if the dimensions are valid.
#[inline(always)]
fn work_size(it: &Invocation) -> ([u64; 6], Option<u64>) {
    if it.call == Call::clEnqueueTask {
        return ([1, 0, 0, 1, 0, 0], Some(1));
    }
    work_size_at(it, 2)
}

/// As [`work_size`], for a call that has the number of dimensions at `position`.
#[inline(always)]
pub fn work_size_at(it: &Invocation, position: usize) -> ([u64; 6], Option<u64>) {
    let [dimensions, _offset, global, local] = it.arguments_from(position);
    let dimensions = Some(narrow(dimensions)).filter(|&count| count <= 3).unwrap_or(0);
    // SAFETY: each list is null or has a size for each dimension.
    let lists: [&[u64]; 2] = unsafe { [array(global, dimensions), array(local, dimensions)] };
    let [[x, y, z], [a, b, c]] =
        lists.map(|list| [0, 1, 2].map(|at| list.get(at).map_or(0, |&it| it)));
    let items =
        [None, Some(x), Some(x.saturating_mul(y)), Some(x.saturating_mul(y).saturating_mul(z))];
    ([x, y, z, a, b, c], items[dimensions])
}

/// Local memory depends on the arguments, so this waits for a launch.
#[cold]
fn describe(tracer: &Tracer, queue: &Queue, handle: usize, kernel: &Kernel) {
    let is_new =
        |&name: &u32| tracer.series_table.needs_description(name, kernel.build, queue.device);
    let Some(name) = kernel.name.filter(is_new) else { return };
    let ask = |query| {
        queue.dispatch.value(Call::clGetKernelWorkGroupInfo, &[handle, queue.device_handle, query])
    };
    tracer.channel.send(KernelDescribed {
        kernel: name,
        device: queue.device,
        build: kernel.build,
        work_group_limit: ask(WORK_GROUP_SIZE),
        private_memory_bytes: ask(PRIVATE_MEM_SIZE),
        local_memory_bytes: ask(LOCAL_MEM_SIZE),
    });
}
