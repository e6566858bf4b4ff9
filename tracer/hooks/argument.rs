//! What each kernel's arguments are set to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::kernel::{self, Kernel};
use super::memory::Memory;
use crate::dispatch::SUCCESS;
use crate::invocation::{Invocation, array, narrow};
use crate::lock::{SpinLock, lock};
use crate::state::Tracer;
use crate::thread::Thread;
use crate::wire::{Argument, Bound, MAX_ARGUMENTS, MAX_BOUND_KERNELS};

/// Longer values are not compared, and are kept apart.
const INLINE_WORDS: usize = 4;
const INLINE_BYTES: usize = INLINE_WORDS * size_of::<u64>();
/// In [`Slot::size`], where no value was given.
const NO_VALUE: u64 = 1 << 63;
/// In [`Slot::size`], where no later call counts as the same.
const NEVER_SAME: u64 = u64::MAX;
const UNPUBLISHED: u64 = u64::MAX;

/// One thread at a time may set a kernel's arguments, so the atomics need no ordering.
pub struct Arguments {
    slots: Box<[Slot]>,
    /// By index.
    long_values: SpinLock<Vec<(usize, Box<[u8]>)>>,
    /// Their place in the argument log.
    published: AtomicU64,
}

struct Slot {
    size: AtomicU64,
    value: [AtomicU64; INLINE_WORDS],
    /// [`Tracer::memory_generation`] when it was set.
    generation: AtomicU64,
    argument: [AtomicU64; 2],
}

impl Arguments {
    pub fn new(count: usize) -> Self {
        let slot = |_| Slot {
            size: NEVER_SAME.into(),
            value: Default::default(),
            generation: 0.into(),
            argument: Argument::Unset.to_words().map(AtomicU64::new),
        };
        let slots = (0..count.min(MAX_ARGUMENTS)).map(slot).collect();
        Self { slots, long_values: SpinLock::default(), published: UNPUBLISHED.into() }
    }

    pub fn get(&self, index: usize) -> Option<Argument> {
        self.slots.get(index).map(|slot| Argument::from_words(load(&slot.argument)))
    }

    /// For a clone, which starts with its original's arguments.
    pub fn copy_from(&self, original: &Self) {
        for (ours, theirs) in self.slots.iter().zip(&original.slots) {
            store(&ours.value, load(&theirs.value));
            store(&ours.argument, load(&theirs.argument));
        }
        let long_values = lock(&original.long_values).clone();
        *lock(&self.long_values) = long_values;
    }

    /// Their place in the argument log, where they are written if need be.
    #[inline]
    pub fn publish(&self, tracer: &Tracer) -> u32 {
        let log = &tracer.channel.region.argument_log;
        let known = u32::try_from(self.published.load(Relaxed)).ok();
        known.filter(|&place| log.is_recent(place)).unwrap_or_else(|| {
            let place = log.write(self.slots.iter().map(|slot| load(&slot.argument)));
            self.published.store(place.into(), Relaxed);
            place
        })
    }

    fn set(&self, index: usize, argument: Argument, size: u64, generation: u64) {
        let Some(slot) = self.slots.get(index) else { return };
        slot.size.store(size, Relaxed);
        slot.generation.store(generation, Relaxed);
        if load(&slot.argument) != argument.to_words() {
            store(&slot.argument, argument.to_words());
            self.published.store(UNPUBLISHED, Relaxed);
        }
    }

    fn keep_value(&self, index: usize, value: &[u8]) {
        let Some(slot) = self.slots.get(index) else { return };
        if value.len() <= INLINE_BYTES {
            return store(&slot.value, words(value));
        }
        let mut long_values = lock(&self.long_values);
        match long_values.iter_mut().find(|(at, _)| *at == index) {
            Some((_, old)) if old.len() == value.len() => old.copy_from_slice(value),
            Some((_, old)) => *old = value.into(),
            None => long_values.push((index, value.into())),
        }
    }

    fn refuse(&self, index: usize, size: usize, status: i32) {
        if matches!(self.get(index), Some(Argument::Unset | Argument::Refused { .. })) {
            self.set(index, Argument::Refused { size: saturated(size), status }, NEVER_SAME, 0);
        }
    }
}

fn load<const N: usize>(words: &[AtomicU64; N]) -> [u64; N] {
    words.each_ref().map(|word| word.load(Relaxed))
}

fn store<const N: usize>(words: &[AtomicU64; N], values: [u64; N]) {
    words.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
}

/// The start of a value, padded with zeros. The usual sizes need no call to `memcpy`.
#[inline(always)]
fn words(value: &[u8]) -> [u64; INLINE_WORDS] {
    if let Ok(bytes) = <[u8; 8]>::try_from(value) {
        return [u64::from_le_bytes(bytes), 0, 0, 0];
    }
    if let Ok(bytes) = <[u8; 4]>::try_from(value) {
        return [u32::from_le_bytes(bytes).into(), 0, 0, 0];
    }
    let mut bytes = [[0; 8]; INLINE_WORDS];
    let length = value.len().min(INLINE_BYTES);
    bytes.as_flattened_mut()[..length].copy_from_slice(&value[..length]);
    bytes.map(u64::from_le_bytes)
}

fn saturated(size: usize) -> u32 {
    u32::try_from(size).unwrap_or(u32::MAX)
}

/// Whether a `clSetKernelArg` repeats the last one. It takes no lock and cannot fail.
///
/// # Safety
/// `arguments` are what the program gave that call.
#[inline(always)]
pub unsafe fn is_unchanged(arguments: &[usize]) -> bool {
    let (&[handle, index, size, value], Some(thread)) = (arguments, Thread::current()) else {
        return false;
    };
    let is_same = |slot: &Slot| {
        if value == 0 {
            return slot.size.load(Relaxed) == size as u64 ^ NO_VALUE
                && size as u64 <= NO_VALUE / 2;
        }
        // A handle may have come to mean another object.
        let generation = || thread.tracer.memory_generation.load(Relaxed);
        size <= INLINE_BYTES
            && slot.size.load(Relaxed) == size as u64
            && (size != size_of::<usize>() || slot.generation.load(Relaxed) == generation())
            // SAFETY: the driver has accepted this size, and is about to read that many bytes.
            && words(unsafe { array(value, size) }) == load(&slot.value)
    };
    kernel::peek(thread, handle, |kernel| {
        kernel.arguments.slots.get(narrow(index)).is_some_and(is_same)
    })
}

pub fn set(thread: &Thread, it: &mut Invocation) {
    let (tracer, [handle, index, size, value]) = (thread.tracer, it.arguments());
    let generation = tracer.memory_generation.load(Relaxed);
    it.forward();
    kernel::with(thread, it.dispatch, handle, |cached| {
        let (kernel, index) = (&cached.kernel, narrow(index));
        if it.status() != SUCCESS {
            return kernel.arguments.refuse(index, size, it.status());
        }
        if value == 0 {
            let argument = Argument::Null { size: saturated(size) };
            return kernel.arguments.set(index, argument, size as u64 ^ NO_VALUE, generation);
        }
        // SAFETY: the driver has just read that many bytes there.
        let value: &[u8] = unsafe { array(value, size) };
        let [first, ..] = words(value);
        let object =
            || tracer.memory.with(first as usize, |memory| bind(tracer, memory, kernel, 0));
        let argument = (size == size_of::<usize>()).then(object).flatten();
        let plain = Argument::Value { size: saturated(size), bytes: first.to_le_bytes() };
        kernel.arguments.keep_value(index, value);
        kernel.arguments.set(index, argument.unwrap_or(plain), size as u64, generation);
    });
}

/// For an SVM or USM pointer.
pub fn set_pointer(thread: &Thread, it: &mut Invocation) {
    let (tracer, [handle, index, pointer]) = (thread.tracer, it.arguments());
    it.forward();
    kernel::with(thread, it.dispatch, handle, |cached| {
        let (kernel, index) = (&cached.kernel, narrow(index));
        if it.status() != SUCCESS {
            return kernel.arguments.refuse(index, size_of::<usize>(), it.status());
        }
        let known = tracer
            .pointers
            .with_offset(pointer, |memory, offset| bind(tracer, memory, kernel, offset));
        let argument = known.unwrap_or(Argument::Pointer { address: pointer as u64 });
        kernel.arguments.keep_value(index, &pointer.to_le_bytes());
        kernel.arguments.set(index, argument, NEVER_SAME, 0);
    });
}

/// After a successful `clEnqueueNativeKernel`.
pub fn bind_native(tracer: &Tracer, it: &Invocation, name: Option<u32>) {
    let [count, list] = it.arguments_from(4);
    // SAFETY: the list holds `count` objects.
    for &handle in unsafe { array::<usize>(list, narrow(count)) } {
        tracer.memory.with(handle, |memory| note_use(tracer, memory, name));
    }
}

fn bind(tracer: &Tracer, memory: &mut Memory, kernel: &Kernel, offset: usize) -> Argument {
    note_use(tracer, memory, kernel.name);
    Argument::Memory { id: memory.id, offset: saturated(offset) }
}

fn note_use(tracer: &Tracer, memory: &mut Memory, kernel: Option<u32>) {
    if memory.kernels.len() < MAX_BOUND_KERNELS && !memory.kernels.contains(&kernel) {
        memory.kernels.push(kernel);
        tracer.channel.send(Bound { id: memory.id, kernel });
    }
}
