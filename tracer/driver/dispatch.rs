//! The functions that calls go on to, and the tracer's own questions to the driver.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::runtime::{sanitizer, side_stack};
use crate::wire::attachment::MAX_DRIVERS;
use crate::wire::call::CORE_SLOTS;
use crate::wire::{Call, cl};

/// Each loader in the process has one.
pub const ROUTES: usize = 4;
pub const MAX_ARGUMENTS: usize = 14;
/// Some drivers write past the size that they reported.
const SLACK: usize = 256;

/// After those of loaders come the routes of the drivers that an attachment has patched.
static TABLES: [[AtomicUsize; CORE_SLOTS]; ROUTES + MAX_DRIVERS] =
    [const { [const { AtomicUsize::new(0) }; CORE_SLOTS] }; _];

/// Calls an OpenCL function. Each of OpenCL's arguments and results is an integer or a pointer,
/// which 64-bit Linux passes in one word. The upper half of a 32-bit one is junk.
///
/// # Safety
/// `function` must be one that accepts these arguments.
#[inline(never)]
pub unsafe fn invoke(function: usize, arguments: &[usize]) -> usize {
    // SAFETY: passed on to the caller.
    unsafe { invoke_inline(function, arguments) }
}

/// For the few places where the number of arguments is known and a call more would show.
///
/// # Safety
/// As for [`invoke`].
#[inline(always)]
pub unsafe fn invoke_inline(function: usize, arguments: &[usize]) -> usize {
    sanitizer::observed(
        #[inline(always)]
        // SAFETY: passed on to the caller.
        || unsafe { invoke_unobserved(function, arguments) },
    )
}

/// For a thread that no sanitizer watches.
///
/// # Safety
/// As for [`invoke`].
#[inline(always)]
pub unsafe fn invoke_unobserved(function: usize, arguments: &[usize]) -> usize {
    macro_rules! word {
        ($_name:ident) => {
            usize
        };
    }
    // One branch for each length, from that of this list down to 0.
    macro_rules! call {
        (@exactly $($name:ident)*) => {
            if let &[$($name),*] = arguments {
                type Function = unsafe extern "C-unwind" fn($(word!($name)),*) -> usize;
                // SAFETY: the caller vouches for the function and its arguments.
                return unsafe { std::mem::transmute::<usize, Function>(function)($($name),*) };
            }
        };
        () => { call!(@exactly) };
        ($first:ident $($rest:ident)*) => { call!(@exactly $first $($rest)*); call!($($rest)*) };
    }
    call!(a b c d e f g h i j k l m n);
    unreachable!("no OpenCL call has more arguments")
}

/// Makes a call of the tracer's own on the program's stack, whichever stack the thread is on.
///
/// # Safety
/// As for [`invoke`].
#[inline]
pub unsafe fn invoke_own(function: usize, arguments: &[usize]) -> usize {
    // SAFETY: passed on to the caller.
    side_stack::leave(|| unsafe { invoke(function, arguments) })
}

/// Whether the driver may take more stack than a hook may. The exceptions are shallow, and are made
/// for many commands or may run the program's callbacks.
#[rustfmt::skip]
fn is_deep(call: Call) -> bool {
    use Call::*;
    !matches!(
        call,
        clGetEventInfo | clGetEventProfilingInfo | clGetMemObjectInfo | clGetImageInfo
        | clGetKernelInfo | clGetCommandQueueInfo | clSetCommandQueueProperty | clSetKernelArg
        | clRetainEvent | clRetainMemObject | clSetEventCallback | clSetUserEventStatus | clFlush
        | clFinish | clWaitForEvents | clReleaseEvent | clReleaseMemObject | clReleaseCommandQueue
        | clReleaseContext | clEnqueueMarker | clEnqueueMarkerWithWaitList
        | clEnqueueBarrierWithWaitList
    )
}

/// What lies beyond the tracer on one route: a loader, or the next layer.
///
/// Its methods take handles that the program has just used, or that the tracer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dispatch(pub usize);

impl Dispatch {
    pub fn set(self, slot: usize, function: usize) {
        TABLES[self.0][slot].store(function, Release);
    }

    /// 0 if there is none.
    #[inline(always)]
    pub fn function(self, call: Call) -> usize {
        TABLES[self.0][call as usize].load(Acquire)
    }

    /// Makes a call of the tracer's own, and says whether it succeeded.
    pub fn call(self, call: Call, arguments: &[usize]) -> bool {
        self.status(call, arguments) == cl::SUCCESS
    }

    /// Makes a call of the tracer's own. Old drivers crash on calls newer than they are.
    #[inline(never)]
    pub fn status(self, call: Call, arguments: &[usize]) -> i32 {
        self.own_call(call, arguments).map_or_else(|status| status, |status| status as i32)
    }

    #[inline(always)]
    fn own_call(self, call: Call, arguments: &[usize]) -> Result<usize, i32> {
        // SAFETY: the table holds this call's function, and callers follow its signature.
        unsafe {
            match self.function(call) {
                0 => Err(cl::INVALID_OPERATION),
                function if is_deep(call) => {
                    side_stack::run(|| invoke(function, arguments)).ok_or(cl::OUT_OF_HOST_MEMORY)
                }
                function => Ok(invoke_own(function, arguments)),
            }
        }
    }

    /// Makes a call of the tracer's own that gives a handle. `arguments` lack the one for the status.
    pub fn create(self, call: Call, arguments: &[usize]) -> Result<usize, i32> {
        let mut status = cl::OUT_OF_HOST_MEMORY;
        let arguments = [arguments, &[&raw mut status as usize]].concat();
        Some(self.own_call(call, &arguments)?).filter(|&handle| handle != 0).ok_or(status)
    }

    pub fn wait_for(self, event: usize) -> i32 {
        self.status(Call::clWaitForEvents, &[1, &raw const event as usize])
    }

    /// A `clGet…Info` call. `subject` is the arguments up to and including the query's name.
    fn ask(self, subject: &[usize], size: usize, value: usize, size_out: usize) -> bool {
        let Some(call) = cl::call_for(subject[subject.len() - 1]) else { return false };
        let mut arguments = [0; 6];
        let (start, end) = arguments.split_at_mut(subject.len());
        start.copy_from_slice(subject);
        end[..3].copy_from_slice(&[size, value, size_out]);
        self.call(call, &arguments[..subject.len() + 3])
    }

    /// An answer of fixed size. `T` is an integer, or an array of them.
    pub fn value<T: Default>(self, subject: &[usize]) -> Option<T> {
        let mut value = T::default();
        self.ask(subject, size_of::<T>(), &raw mut value as usize, 0).then_some(value)
    }

    /// An answer of any size, or nothing.
    pub fn bytes(self, subject: &[usize]) -> Vec<u8> {
        let mut size = 0usize;
        let mut bytes = Vec::new();
        if self.ask(subject, 0, 0, &raw mut size as usize)
            && size > 0
            && bytes.try_reserve_exact(size.saturating_add(SLACK)).is_ok()
        {
            bytes.resize(size + SLACK, 0);
            let has_answer = self.ask(subject, size, bytes.as_mut_ptr() as usize, 0);
            bytes.truncate(if has_answer { size } else { 0 });
        }
        bytes
    }

    /// A C string.
    pub fn text(self, subject: &[usize]) -> Vec<u8> {
        self.text_within(subject, usize::MAX)
    }

    /// A C string, with what is not UTF-8 replaced.
    pub fn string(self, subject: &[usize]) -> String {
        String::from_utf8_lossy(&self.text(subject)).into_owned()
    }

    /// At most `limit` bytes of a C string.
    pub fn text_within(self, subject: &[usize], limit: usize) -> Vec<u8> {
        let mut text = self.bytes(subject);
        text.truncate(text.iter().take(limit).take_while(|&&byte| byte != 0).count());
        text
    }

    pub fn platform_name(self, device: usize) -> Vec<u8> {
        let platform = self.value(&[device, cl::DEVICE_PLATFORM]);
        let name = |platform| self.text_within(&[platform, cl::PLATFORM_NAME], 1024);
        platform.map(name).unwrap_or_default()
    }

    /// The first of a list of handles.
    pub fn first_handle(self, subject: &[usize]) -> Option<usize> {
        self.bytes(subject).first_chunk().copied().map(usize::from_ne_bytes)
    }
}
