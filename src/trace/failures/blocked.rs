//! Finds the calls that have not returned for a while, from outside the process.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use crate::model::clock::MILLISECOND;
use crate::model::{BlockedCall, BlockedIn, CallStack, Nanos};
use crate::wire::Call::{self, *};
use crate::wire::{BUILDING, GUESSED_STACK, Region, ThreadSlot};

/// Shorter ones would only flicker on the screen.
const MIN_BLOCKED: Nanos = 500 * MILLISECOND;

#[derive(Default)]
pub struct BlockedCalls {
    /// Only waits and builds note their start. Another call is still the same one while its thread's
    /// counter stands still, so each slot has that here, with the time when it was first seen.
    others: FxHashMap<usize, ([u64; 2], Nanos)>,
    /// A sum that changes whenever a command is known to finish, and when it last did.
    progress: (u64, Nanos),
}

impl BlockedCalls {
    /// The longest first.
    pub fn poll(&mut self, region: &Region, now: Nanos) -> Vec<BlockedCall> {
        let finished = region.command_logs.iter().map(|log| &log.finished);
        let counters = finished.chain([&region.progress.completions]);
        let progress = counters.map(|counter| counter.load(Relaxed)).fold(0, u64::wrapping_add);
        if progress != self.progress.0 {
            self.progress = (progress, now);
        }
        let slots = region.threads.iter().enumerate();
        let mut calls = Vec::from_iter(slots.filter_map(|(at, slot)| self.call(at, slot, now)));
        calls.sort_by_key(|call| Reverse(call.duration_ns));
        calls
    }

    fn call(&mut self, index: usize, slot: &ThreadSlot, now: Nanos) -> Option<BlockedCall> {
        let before = self.others.remove(&index);
        let call = slot.call_in_flight()?;
        let (kind, since, stack) = match slot.wait_started_at.load(Acquire) {
            0 if !is_counted_enqueue(call) => return None,
            0 => {
                let state = [&slot.call, &slot.enqueueing_ns];
                let state = state.map(|counter| counter.load(Relaxed));
                let since = before.filter(|before| before.0 == state).map_or(now, |it| it.1);
                self.others.insert(index, (state, since));
                (BlockedIn::Enqueue, since, 0)
            }
            since => {
                let kind = if since & BUILDING == 0 { BlockedIn::Wait } else { BlockedIn::Build };
                (kind, since & !BUILDING, slot.wait_stack.load(Relaxed))
            }
        };
        let duration_ns = now.checked_sub(since).filter(|&ns| ns >= MIN_BLOCKED)?;
        Some(BlockedCall {
            call: call.name().to_owned(),
            kind,
            duration_ns,
            stalled_ns: duration_ns.min(now.saturating_sub(self.progress.1)),
            stack: CallStack { id: stack as u32, is_guessed: stack & GUESSED_STACK != 0 },
        })
    }
}

/// The calls that add to their thread's `enqueueing_ns` as they return.
#[rustfmt::skip]
fn is_counted_enqueue(call: Call) -> bool {
    matches!(
        call,
        clEnqueueNDRangeKernel | clEnqueueTask | clEnqueueReadBuffer | clEnqueueWriteBuffer
        | clEnqueueCopyBuffer | clEnqueueFillBuffer | clEnqueueUnmapMemObject
    )
}
