//! Which memory objects each kernel is given.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Memory;
use crate::invocation::{Invocation, array, narrow};
use crate::registry::Hashing;
use crate::state::Tracer;
use crate::wire::{Bound, MAX_BOUND_KERNELS};

const REMEMBERED: usize = 1024;

/// Hashes of the pairs of kernel and argument that have been dealt with. Programs set the same
/// arguments before each launch, and this spares them the registries' locks.
pub struct BindingCache {
    pairs: Box<[AtomicU64]>,
    /// Part of each hash. It changes when a handle may have come to mean something new.
    generation: AtomicU64,
}

impl Default for BindingCache {
    fn default() -> Self {
        let pairs = (0..REMEMBERED).map(|_| AtomicU64::new(0)).collect();
        Self { pairs, generation: AtomicU64::new(1) }
    }
}

impl BindingCache {
    pub fn forget(&self) {
        self.generation.fetch_add(1, Relaxed);
    }

    /// Runs `bind` unless it has found a memory object for this pair before.
    fn once(&self, kernel: usize, argument: usize, bind: impl FnOnce() -> Option<()>) {
        let pair = (self.generation.load(Relaxed), kernel as u64, argument as u64);
        let hash = Hashing::default().hash_one(pair);
        let slot = &self.pairs[hash as usize % REMEMBERED];
        if slot.load(Relaxed) != hash && bind().is_some() {
            slot.store(hash, Relaxed);
        }
    }
}

pub fn set(tracer: &Tracer, it: &mut Invocation) {
    let [kernel, _index, size, value] = it.arguments();
    if size != size_of::<usize>() || value == 0 || !it.forward() {
        return;
    }
    // SAFETY: the driver has just read that many bytes there.
    let handle = unsafe { (value as *const usize).read_unaligned() };
    tracer.bindings.once(kernel, handle, || {
        // It may as well be a number.
        tracer.memory.with(handle, |_| ())?;
        let name = tracer.kernels.with(kernel, |kernel| kernel.name).flatten();
        tracer.memory.with(handle, |memory| bind(tracer, memory, name))
    });
}

pub fn set_pointer(tracer: &Tracer, it: &mut Invocation) {
    let [kernel, _index, pointer] = it.arguments();
    if it.forward() {
        tracer.bindings.once(kernel, pointer, || {
            let name = tracer.kernels.with(kernel, |kernel| kernel.name).flatten();
            tracer.pointers.with(pointer, |memory| bind(tracer, memory, name))
        });
    }
}

/// After a successful `clEnqueueNativeKernel`.
pub fn bind_native(tracer: &Tracer, it: &Invocation, name: Option<u32>) {
    let [count, list] = it.arguments_from(4);
    // SAFETY: the list holds `count` objects.
    for &handle in unsafe { array::<usize>(list, narrow(count)) } {
        tracer.memory.with(handle, |memory| bind(tracer, memory, name));
    }
}

fn bind(tracer: &Tracer, memory: &mut Memory, kernel: Option<u32>) {
    if memory.kernels.len() < MAX_BOUND_KERNELS && !memory.kernels.contains(&kernel) {
        memory.kernels.push(kernel);
        tracer.channel.send(Bound { id: memory.id, kernel });
    }
}
