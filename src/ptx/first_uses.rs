//! Finds where a loaded value is first used. A warp waits there, and not at the load.

use std::collections::HashMap;

use super::access::{Direction, MemorySpace};
use super::blocks::Step;
use super::dataflow::{results, sources};

/// The loads whose values nothing has used yet, in the order of the function's text.
#[derive(Default)]
pub struct PendingLoads<'a> {
    by_register: HashMap<&'a str, Load>,
}

#[derive(Clone, Copy, PartialEq)]
struct Load {
    statement: usize,
    counter: usize,
}

impl<'a> PendingLoads<'a> {
    /// `counter` counts the step's warps. Returns the counter of each load that it is first to use.
    pub fn follow(&mut self, step: &Step<'a>, counter: usize) -> Vec<usize> {
        let mut awaited = Vec::new();
        for source in sources(step.instruction) {
            let Some(&load) = self.by_register.get(source) else { continue };
            // A move becomes no instruction, so the wait passes on to its users.
            if step.cost.is_empty() {
                self.by_register.extend(results(step.instruction).map(|result| (result, load)));
            } else {
                self.by_register.retain(|_, other| *other != load);
                awaited.push(load.counter);
            }
        }
        let is_slow_load = step.access.as_ref().is_some_and(|access| {
            let is_near = matches!(access.space, Some(MemorySpace::Local | MemorySpace::Constant));
            !is_near && !matches!(access.direction, Direction::Store)
        });
        if is_slow_load {
            let load = Load { statement: step.index, counter };
            self.by_register.extend(results(step.instruction).map(|result| (result, load)));
        }
        awaited
    }
}
