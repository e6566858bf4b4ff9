//! Numbers the program's stacks, and describes each one to cltop once.

mod modules;
mod unwind;

use std::cell::Cell;
use std::collections::HashMap;
use std::mem::ManuallyDrop;

use crate::channel::Channel;
use crate::lock::{Guard, SpinLock, lock, try_lock};
use crate::wire::{MAX_FRAMES, MAX_STACKS, ModuleSeen, StackSeen};
use crate::{allocator, system};
use modules::Module;
use unwind::{ReturnAddress, StackCache};

/// Stands for a stack that could not be read, or that came past the limit.
const UNKNOWN: u32 = 0;

/// Held while the dynamic linker's lock may be, and across `fork`. A child that was forked while
/// another thread held the linker's lock would hang in its next `dlopen`.
static IN_LINKER: SpinLock<()> = SpinLock::new(());

thread_local! {
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<Guard<'static, ()>>>> = const { Cell::new(None) };
}

pub extern "C" fn before_fork() {
    HELD_FOR_FORK.set(try_lock(&IN_LINKER).map(ManuallyDrop::new));
}

pub extern "C" fn after_fork() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
}

#[derive(Default)]
pub struct Stacks {
    cache: SpinLock<StackCache>,
    known: SpinLock<StackTable>,
}

#[derive(Default)]
struct StackTable {
    /// By the address that each is loaded at, as long as none has been unloaded.
    loaded: HashMap<usize, u32>,
    unloads: u64,
    /// Each module's path and build id. They count from 1, and 0 is code outside all of them.
    modules: HashMap<(Vec<u8>, Vec<u8>), u32>,
    stacks: HashMap<Vec<[u64; 2]>, u32>,
}

impl Stacks {
    /// The number of the calling thread's stack.
    #[inline(never)]
    pub fn current(&self, channel: &Channel) -> u32 {
        let marker = 0u8;
        let anchor = std::hint::black_box(&raw const marker) as usize;
        let Some(unloads) = try_lock(&IN_LINKER).map(|_held| modules::unloads()) else {
            return UNKNOWN;
        };
        let remembered = try_lock(&self.cache).map(|mut cache| cache.recall(anchor, unloads));
        match remembered {
            Some(Some(stack)) => stack,
            Some(None) if allocator::has_room() => {
                system::without_cancellation(|| self.walk(channel, anchor, unloads))
                    .unwrap_or(UNKNOWN)
            }
            _ => UNKNOWN,
        }
    }

    fn walk(&self, channel: &Channel, anchor: usize, unloads: u64) -> Option<u32> {
        let _held = try_lock(&IN_LINKER)?;
        let links = unwind::walk(anchor);
        let stack = self.number(channel, &links, unloads);
        lock(&self.cache).remember(anchor, &links, stack);
        Some(stack)
    }

    fn number(&self, channel: &Channel, links: &[ReturnAddress], unloads: u64) -> u32 {
        // One byte back is inside the call, and so on its line.
        let calls: Vec<usize> = links.iter().map(|link| link.returns_to - 1).collect();
        let modules = modules::holding(&calls);
        let module_of = |address| modules.iter().find(|module| module.holds(address));
        let is_foreign = |&call: &usize| module_of(call).is_none_or(|module| !module.is_tracer());

        let mut known = lock(&self.known);
        if std::mem::replace(&mut known.unloads, unloads) != unloads {
            known.loaded.clear();
        }
        let frame = |call: usize| match module_of(call) {
            Some(module) => {
                [known.module(channel, module).into(), call.wrapping_sub(module.bias) as u64]
            }
            None => [0, call as u64],
        };
        let frames = calls.into_iter().filter(is_foreign).take(MAX_FRAMES).map(frame).collect();
        known.stack(channel, frames)
    }
}

impl StackTable {
    fn module(&mut self, channel: &Channel, module: &Module) -> u32 {
        *self.loaded.entry(module.code.start).or_insert_with(|| {
            let next = self.modules.len() as u32 + 1;
            let Some(path) = module.path().filter(|_| self.modules.len() < MAX_STACKS) else {
                return 0;
            };
            let identity = (path, module.build_id.clone());
            *self.modules.entry(identity).or_insert_with_key(|identity| {
                let (path, build_id) = identity.clone();
                channel.send(ModuleSeen { module: next, path, build_id });
                next
            })
        })
    }

    fn stack(&mut self, channel: &Channel, frames: Vec<[u64; 2]>) -> u32 {
        if let Some(&stack) = self.stacks.get(&frames) {
            return stack;
        }
        if frames.is_empty() || self.stacks.len() == MAX_STACKS {
            return UNKNOWN;
        }
        let stack = self.stacks.len() as u32 + 1;
        self.stacks.insert(frames.clone(), stack);
        channel.send(StackSeen { stack, frames });
        stack
    }
}
