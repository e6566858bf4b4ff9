//! What a capture needs and no query gives, noted from calls that are rare.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use super::subject::Launch;
use crate::core::{Invocation, Thread, Tracer, array, narrow};
use crate::hooks::{Kernel, kernel};
use crate::runtime::{Hashing, SpinLock, allocator, lock};
use crate::wire::{Role, cl};

const INDIRECT_USM: std::ops::RangeInclusive<usize> =
    cl::KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        ..=cl::KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL;
/// Handles are not forgotten at their release, so each set stops growing here.
const MAX_HANDLES: usize = 4096;

#[derive(Default)]
pub struct Notes {
    samplers: SpinLock<HashSet<usize, Hashing>>,
    specialized_programs: SpinLock<HashSet<usize, Hashing>>,
    /// By the hash of a program's code, that of the binary that the program has asked for.
    binaries: SpinLock<HashMap<u64, u64, Hashing>>,
    /// By the kernel's address, which the weak reference keeps from being reused.
    reach: SpinLock<HashMap<usize, (Weak<Kernel>, Reach), Hashing>>,
}

/// What a kernel may use besides its arguments.
#[derive(Default, Clone)]
pub struct Reach {
    /// SVM's list, and USM's.
    pub pointers: [Vec<usize>; 2],
    pub has_system_svm: bool,
    /// For host, device and shared allocations.
    pub has_any_usm: [bool; 3],
}

fn remember(set: &SpinLock<HashSet<usize, Hashing>>, handle: usize) {
    allocator::require_room();
    let mut set = lock(set);
    if set.len() < MAX_HANDLES {
        set.insert(handle);
    }
}

pub fn create_sampler(tracer: &Tracer, invocation: &mut Invocation) {
    invocation.created().inspect(|&sampler| remember(&tracer.capturing.notes.samplers, sampler));
}

pub fn specialize(tracer: &Tracer, program: usize) {
    remember(&tracer.capturing.notes.specialized_programs, program);
}

pub fn note_binary(tracer: &Tracer, code: u64, binary: u64) {
    allocator::require_room();
    let mut binaries = lock(&tracer.capturing.notes.binaries);
    if binaries.len() < MAX_HANDLES {
        binaries.insert(code, binary);
    }
}

pub fn cached_binary(tracer: &Tracer, code: u64) -> Option<u64> {
    lock(&tracer.capturing.notes.binaries).get(&code).copied()
}

/// For `clSetKernelExecInfo`.
pub fn set_reach(thread: &Thread, invocation: &mut Invocation) {
    let [handle, name, size, value] =
        invocation.each([Role::Kernel, Role::Setting, Role::Size, Role::Value]);
    let Some(cached) =
        invocation.forward().then(|| kernel::find(thread, invocation.dispatch, handle)).flatten()
    else {
        return;
    };
    allocator::require_room();
    // SAFETY: the driver has just read that many bytes there.
    let value: &[u8] = unsafe { array(value, size) };
    let is_on = value.iter().any(|&byte| byte != 0);
    let mut all = lock(&thread.tracer.capturing.notes.reach);
    if all.len() == all.capacity() {
        all.retain(|_, (kernel, _)| kernel.strong_count() > 0);
    }
    let entry = all.entry(Arc::as_ptr(&cached.kernel) as usize);
    let (_, reach) = entry.or_insert_with(|| (Arc::downgrade(&cached.kernel), Reach::default()));
    match narrow(name) {
        name @ (cl::KERNEL_EXEC_INFO_SVM_PTRS | cl::KERNEL_EXEC_INFO_USM_PTRS_INTEL) => {
            let list =
                &mut reach.pointers[usize::from(name == cl::KERNEL_EXEC_INFO_USM_PTRS_INTEL)];
            list.clear();
            list.extend(value.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)));
        }
        cl::KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => reach.has_system_svm = is_on,
        name if INDIRECT_USM.contains(&name) => {
            reach.has_any_usm[name - INDIRECT_USM.start()] = is_on;
        }
        _ => {}
    }
}

impl Launch {
    pub(super) fn reach(&self) -> Reach {
        let all = lock(&self.tracer.capturing.notes.reach);
        all.get(&(Arc::as_ptr(&self.kernel) as usize))
            .map(|entry| entry.1.clone())
            .unwrap_or_default()
    }

    pub(super) fn is_sampler(&self, handle: usize) -> bool {
        lock(&self.tracer.capturing.notes.samplers).contains(&handle)
    }

    pub(super) fn is_specialized(&self, program: usize) -> bool {
        lock(&self.tracer.capturing.notes.specialized_programs).contains(&program)
    }
}
