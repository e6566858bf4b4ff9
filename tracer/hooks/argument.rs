//! What each kernel's arguments are set to.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::kernel::{self, Kernel};
use super::memory::Memory;
use crate::core::{Invocation, Thread, Tracer, array, narrow};
use crate::objects::mapped;
use crate::runtime::{SpinLock, lock};
use crate::wire::{Argument, Bound, Call, MAX_ARGUMENTS, Role};

/// Longer values are not compared, and are kept apart.
const INLINE_WORDS: usize = 4;
const INLINE_BYTES: usize = INLINE_WORDS * size_of::<u64>();
/// In [`Slot::size`], where no value was given.
const NO_VALUE: u64 = 1 << 63;
/// In [`Slot::size`], where no later call counts as the same.
const NEVER_SAME: u64 = u64::MAX;
const MAX_LOCAL_BYTES: usize = u32::MAX as usize;
const UNPUBLISHED: u64 = u64::MAX;

/// One thread at a time may set a kernel's arguments, so the atomics need no ordering.
pub struct Arguments {
    slots: Box<[Slot]>,
    /// By index.
    long_values: SpinLock<Vec<(usize, Box<[u8]>)>>,
    /// Their position in the argument log.
    published: AtomicU64,
}

struct Slot {
    size: AtomicU64,
    value: [AtomicU64; INLINE_WORDS],
    /// The generation of its first word, as a handle, when it was set.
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

    /// All `size` bytes of the value, handle or pointer that an argument is set to.
    pub fn value(&self, index: usize, size: usize) -> Option<Vec<u8>> {
        if size <= INLINE_BYTES {
            let bytes = load(&self.slots.get(index)?.value).map(u64::to_le_bytes);
            return Some(bytes.as_flattened()[..size].to_vec());
        }
        lock(&self.long_values).iter().find(|(at, _)| *at == index).map(|(_, value)| value.to_vec())
    }

    /// The index, handle and id of each that is set to a memory object.
    pub fn memory_objects(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| {
            let Argument::Memory { id, .. } = self.get(index)? else { return None };
            Some((index, slot.value[0].load(Relaxed) as usize, id))
        })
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

    /// Their position in the argument log, where they are written if need be.
    #[inline]
    pub fn publish(&self, tracer: &Tracer) -> u32 {
        let log = &tracer.channel.region.argument_log;
        let known = u32::try_from(self.published.load(Relaxed)).ok();
        known.filter(|&position| log.is_recent(position)).unwrap_or_else(|| {
            let position = log.write(self.slots.iter().map(|slot| load(&slot.argument)));
            self.published.store(position.into(), Relaxed);
            position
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

/// The start of a value, padded with zeros.
fn words(value: &[u8]) -> [u64; INLINE_WORDS] {
    let mut bytes = [[0; 8]; INLINE_WORDS];
    let length = value.len().min(INLINE_BYTES);
    bytes.as_flattened_mut()[..length].copy_from_slice(&value[..length]);
    bytes.map(u64::from_le_bytes)
}

fn saturated(size: usize) -> u32 {
    u32::try_from(size).unwrap_or(u32::MAX)
}

/// Without vector instructions, which stall on words that have just been stored one by one.
#[inline(always)]
pub fn same_words<const N: usize>(left: &[u64; N], right: &[u64; N]) -> bool {
    (0..N).all(|at| left[at] == right[at])
}

/// What a word has been found to be, as an argument of kernels with one name.
#[derive(Clone, Copy)]
pub struct ResolvedArgument {
    /// The word, the name, and the word's generation as a handle.
    key: [u64; 3],
    argument: [u64; 2],
}

#[inline(always)]
fn resolution<'a>(
    thread: &'a Thread,
    kernel: &Kernel,
    [word, generation]: [u64; 2],
) -> (&'a Cell<Option<ResolvedArgument>>, [u64; 3]) {
    let name = kernel.name.map_or(u64::MAX, u64::from);
    (thread.resolved_arguments.entry((word ^ name) as usize), [word, name, generation])
}

/// The shortcut for a `clSetKernelArg` with the size that the argument has had before. It takes no
/// lock and cannot fail. `forward` makes the call, and says whether it succeeded.
///
/// # Safety
/// `arguments` are what the program gave that call.
#[inline(always)]
pub unsafe fn set_again(
    thread: &Thread,
    arguments: &[usize],
    forward: impl FnOnce() -> bool,
) -> Option<()> {
    const POSITIONS: [usize; 4] =
        Call::clSetKernelArg.positions([Role::Kernel, Role::Index, Role::Size, Role::Value]);
    let [handle, index, size, value] = POSITIONS.map(|position| arguments[position]);
    let kernel = &thread.kernels.get(handle, |cached| cached.is_for(handle))?.kernel;
    let slot = kernel.arguments.slots.get(narrow(index))?;
    let word = |at: usize| {
        // SAFETY: the driver has accepted this size, and is about to read that many bytes.
        unsafe { (value as *const u64).add(at).read_unaligned() }
    };
    let words = match (slot.size.load(Relaxed), size) {
        (known, ..=MAX_LOCAL_BYTES) if value == 0 && known == size as u64 | NO_VALUE => {
            return forward().then_some(());
        }
        (known, _) if value == 0 || known != size as u64 => return None,
        // SAFETY: as above.
        (_, 4) => [unsafe { (value as *const u32).read_unaligned() }.into(), 0, 0, 0],
        (_, 8) => [word(0), 0, 0, 0],
        (_, 16) => [word(0), word(1), 0, 0],
        (_, 32) => [word(0), word(1), word(2), word(3)],
        _ => return None,
    };
    // A handle may have come to mean another object.
    let generation = thread.tracer.memory_generations.of(words[0] as usize);
    let is_current = size != 8 || slot.generation.load(Relaxed) == generation;
    if is_current && (0..INLINE_WORDS).all(|at| slot.value[at].load(Relaxed) == words[at]) {
        return forward().then_some(());
    }
    let argument = if size == 8 {
        let (entry, key) = resolution(thread, kernel, [words[0], generation]);
        entry.get().filter(|known| same_words(&known.key, &key))?.argument
    } else {
        Argument::Value { size: size as u32, bytes: words[0].to_le_bytes() }.to_words()
    };
    forward().then_some(())?;
    store(&slot.value, words);
    store(&slot.argument, argument);
    slot.generation.store(generation, Relaxed);
    kernel.arguments.published.store(UNPUBLISHED, Relaxed);
    Some(())
}

pub fn set(thread: &Thread, invocation: &mut Invocation) {
    let [handle, index, size, value] =
        invocation.each([Role::Kernel, Role::Index, Role::Size, Role::Value]);
    let tracer = thread.tracer;
    invocation.forward();
    let Some(cached) = kernel::find(thread, invocation.dispatch, handle) else { return };
    let (kernel, index) = (&cached.kernel, narrow(index));
    if !invocation.is_ok() {
        return kernel.arguments.refuse(index, size, invocation.status());
    }
    if value == 0 {
        let argument = Argument::Null { size: saturated(size) };
        return kernel.arguments.set(index, argument, size as u64 | NO_VALUE, 0);
    }
    // SAFETY: the driver has just read that many bytes there.
    let value: &[u8] = unsafe { array(value, size) };
    let [first, ..] = words(value);
    let generation = tracer.memory_generations.of(first as usize);
    let object = || tracer.memory.with(first as usize, |memory| bind(tracer, memory, kernel, 0));
    let argument = (size == size_of::<usize>()).then(object).flatten();
    let plain = Argument::Value { size: saturated(size), bytes: first.to_le_bytes() };
    let argument = argument.unwrap_or(plain);
    kernel.arguments.keep_value(index, value);
    kernel.arguments.set(index, argument, size as u64, generation);
    if size == size_of::<usize>() {
        let (entry, key) = resolution(thread, kernel, [first, generation]);
        entry.set(Some(ResolvedArgument { key, argument: argument.to_words() }));
    }
}

/// For an SVM or USM pointer.
pub fn set_pointer(thread: &Thread, invocation: &mut Invocation) {
    let [handle, index, pointer] = invocation.each([Role::Kernel, Role::Index, Role::Value]);
    let tracer = thread.tracer;
    invocation.forward();
    let Some(cached) = kernel::find(thread, invocation.dispatch, handle) else { return };
    let (kernel, index) = (&cached.kernel, narrow(index));
    if !invocation.is_ok() {
        return kernel.arguments.refuse(index, size_of::<usize>(), invocation.status());
    }
    let known =
        tracer.pointers.with_offset(pointer, |memory, offset| bind(tracer, memory, kernel, offset));
    let argument = known.unwrap_or(Argument::Pointer { address: pointer as u64 });
    kernel.arguments.keep_value(index, &pointer.to_le_bytes());
    kernel.arguments.set(index, argument, NEVER_SAME, 0);
}

/// After a successful `clEnqueueNativeKernel`.
pub fn bind_native(tracer: &Tracer, invocation: &Invocation, name: Option<u32>) {
    // SAFETY: the list holds `count` objects.
    for &handle in unsafe { invocation.list(Role::Count) } {
        tracer.memory.with(handle, |memory| note_use(tracer, memory, name));
    }
}

fn bind(tracer: &Tracer, memory: &mut Memory, kernel: &Kernel, offset: usize) -> Argument {
    note_use(tracer, memory, kernel.name);
    Argument::Memory { id: memory.id, offset: saturated(offset) }
}

fn note_use(tracer: &Tracer, memory: &mut Memory, kernel: Option<u32>) {
    if memory.kernels.insert(kernel) {
        mapped::watch_launches(memory);
        tracer.channel.send(Bound { id: memory.id, kernel });
    }
}
