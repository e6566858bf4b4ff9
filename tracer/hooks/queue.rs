//! Queues. Each gets profiling, which is hidden from a program that did not ask for it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{answer_query, command, device};
use crate::dispatch::{Dispatch, SUCCESS};
use crate::invocation::{Invocation, narrow};
use crate::lock::SpinLock;
use crate::pending::{self, Backlog, Finish};
use crate::state::Tracer;
use crate::system;
use crate::thread::{self, HandleCache};
use crate::wire::Call;

const CONTEXT: usize = 0x1090;
const DEVICE: usize = 0x1091;
const PROPERTIES: usize = 0x1093;
const PROPERTIES_ARRAY: usize = 0x1098;
const OUT_OF_ORDER: usize = 1 << 0;
const PROFILING: usize = 1 << 1;
const ON_DEVICE: usize = 1 << 2;

pub struct Queue {
    pub id: u32,
    pub dispatch: Dispatch,
    pub context: usize,
    pub device: u32,
    pub device_handle: usize,
    pub is_in_order: bool,
    pub has_profiling: bool,
    pub is_released: AtomicBool,
    pub backlog: SpinLock<Backlog>,
    /// The program believes that profiling is off.
    hides_profiling: AtomicBool,
    gives_timestamps_regardless: bool,
    /// The program's property list, where the driver got another.
    own_properties: Option<Vec<usize>>,
}

impl Queue {
    /// Whether the program, untraced, would be told that there are no timestamps.
    pub fn withholds_timestamps(&self) -> bool {
        self.hides_profiling.load(Relaxed) && !self.gives_timestamps_regardless
    }
}

/// The queue behind a handle. One that was made out of sight, as before a `fork`, is added now.
pub fn find(tracer: &Tracer, dispatch: Dispatch, handle: usize) -> Option<Arc<Queue>> {
    let known = tracer.queues.with(handle, |queue| queue.clone());
    known.or_else(|| register(tracer, dispatch, handle, false, None))
}

fn register(
    tracer: &Tracer,
    dispatch: Dispatch,
    handle: usize,
    hides_profiling: bool,
    own_properties: Option<Vec<usize>>,
) -> Option<Arc<Queue>> {
    let ask = |name| dispatch.value::<usize>(Call::clGetCommandQueueInfo, &[handle, name]);
    let (context, device_handle, properties) = (ask(CONTEXT)?, ask(DEVICE)?, ask(PROPERTIES)?);
    if properties & ON_DEVICE != 0 {
        tracer.note_untraced("kernels enqueued by the device");
    } else if properties & PROFILING == 0 {
        tracer.note_untraced("the times of a queue without profiling");
    }
    let queue = Arc::new(Queue {
        id: tracer.pending_queues.next_id(),
        dispatch,
        context,
        device: device::number(tracer, dispatch, device_handle),
        device_handle,
        is_in_order: properties & OUT_OF_ORDER == 0,
        has_profiling: properties & PROFILING != 0,
        is_released: AtomicBool::new(false),
        backlog: SpinLock::default(),
        hides_profiling: hides_profiling.into(),
        gives_timestamps_regardless: device::gives_timestamps_without_profiling(
            dispatch,
            device_handle,
        ),
        own_properties: own_properties.map(|list| match list[..] {
            [0] if device::forgets_an_empty_list(dispatch, device_handle) => Vec::new(),
            _ => list,
        }),
    });
    tracer.queues.insert(handle, queue.clone());
    tracer.pending_queues.watch(queue.clone());
    thread::forget_handles();
    Some(queue)
}

pub fn create(tracer: &Tracer, it: &mut Invocation) {
    let [_context, _device, properties] = it.arguments();
    create_profiled(tracer, it, properties, properties | PROFILING, None);
}

pub fn create_with_properties(tracer: &Tracer, it: &mut Invocation) {
    let [_context, _device, list] = it.arguments();
    // SAFETY: the list is null, or key and value pairs up to a key of 0.
    let own = unsafe { read_list(list as *const usize) };
    let (properties, profiled) = with_profiling(&own);
    create_profiled(tracer, it, properties, profiled.as_ptr() as usize, Some(own));
}

/// Tries `profiled` as the third argument, and falls back on the program's own.
fn create_profiled(
    tracer: &Tracer,
    it: &mut Invocation,
    properties: usize,
    profiled: usize,
    own_list: Option<Vec<usize>>,
) {
    let is_forced = properties & (PROFILING | ON_DEVICE) == 0
        && (it.forward_changed(|arguments| arguments[2] = profiled) || {
            it.forward();
            false
        });
    if let Some(handle) = it.created() {
        register(tracer, it.dispatch, handle, is_forced, own_list.filter(|_| is_forced));
    }
}

/// A property list with its closing 0. A null one is empty.
unsafe fn read_list(mut at: *const usize) -> Vec<usize> {
    let mut list = Vec::new();
    // SAFETY: passed on to the caller.
    unsafe {
        while let Some(&key) = at.as_ref() {
            list.push(key);
            if key == 0 {
                break;
            }
            list.push(*at.add(1));
            at = at.add(2);
        }
    }
    list
}

/// The bits that a list asks for, and the list with profiling among them.
fn with_profiling(list: &[usize]) -> (usize, Vec<usize>) {
    let mut pairs = list.as_chunks::<2>().0.to_vec();
    let at = pairs.iter().position(|&[key, _]| key == PROPERTIES).unwrap_or_else(|| {
        pairs.push([PROPERTIES, 0]);
        pairs.len() - 1
    });
    let asked = pairs[at][1];
    pairs[at][1] |= PROFILING;
    (asked, [pairs.as_flattened(), &[0]].concat())
}

pub fn release(tracer: &Tracer, it: &mut Invocation) {
    let [handle] = it.arguments();
    let Some(queue) = tracer.queues.release(handle) else { return };
    thread::forget_handles();
    it.forward();
    queue.is_released.store(true, Relaxed);
    pending::collect(tracer, &queue, None);
    pending::drained(tracer, &queue, [system::now(); 2]);
    tracer.pending_queues.prune();
}

pub fn get_info(tracer: &Tracer, it: &mut Invocation) {
    let [handle, name, size, value, size_out] = it.arguments();
    let Some(queue) = tracer.queues.with(handle, |queue| queue.clone()) else { return };
    match (narrow(name), &queue.own_properties) {
        (PROPERTIES, _) if queue.hides_profiling.load(Relaxed) && it.forward() && value != 0 => {
            let bits = value as *mut usize;
            // SAFETY: the driver has just written the bits there.
            unsafe { bits.write_unaligned(bits.read_unaligned() & !PROFILING) };
        }
        // The trial call finds out whether the driver knows this query at all.
        (PROPERTIES_ARRAY, Some(list)) if it.forward_changed(|call| call[2..4].fill(0)) => {
            let answer: Vec<u8> = list.iter().flat_map(|word| word.to_ne_bytes()).collect();
            // SAFETY: these are the query's own arguments.
            it.answer(unsafe { answer_query(&answer, [size, value, size_out]) } as usize);
        }
        _ => {}
    }
}

/// OpenCL 1.0's way to switch profiling. Only the program's belief is switched.
pub fn set_property(tracer: &Tracer, it: &mut Invocation) {
    let [handle, bits, enable, old_bits] = it.arguments();
    let queue = tracer.queues.with(handle, |queue| queue.clone());
    let Some(queue) = queue.filter(|queue| queue.has_profiling) else { return };
    if !it.forward_changed(|arguments| arguments[1] &= !PROFILING) {
        return;
    }
    if queue.hides_profiling.load(Relaxed) && old_bits != 0 {
        // SAFETY: the driver has just written the bits there.
        unsafe { *(old_bits as *mut usize) &= !PROFILING };
    }
    if bits & PROFILING != 0 {
        queue.hides_profiling.store(narrow(enable) == 0, Relaxed);
    }
}

pub fn finish(tracer: &Tracer, it: &mut Invocation) {
    thread::with_queue(tracer, it, |it, HandleCache { queue, .. }| {
        let during @ [_, now] = command::wait(tracer, it);
        pending::after_wait(tracer, queue, now, (it.status() == SUCCESS).then_some(Finish(during)));
        pending::drained(tracer, queue, during);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn profiling_joins_the_bits_and_never_repeats_their_key() {
        assert_eq!(with_profiling(&[]), (0, vec![PROPERTIES, 2, 0]));
        assert_eq!(with_profiling(&[7, 0, 0]), (0, vec![7, 0, PROPERTIES, 2, 0]));
        assert_eq!(with_profiling(&[PROPERTIES, 1, 7, 9, 0]), (1, vec![PROPERTIES, 3, 7, 9, 0]));
    }
}
