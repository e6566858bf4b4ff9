//! The launch that a capture is of.

use std::sync::Arc;

use crate::core::{Invocation, Thread, Tracer};
use crate::hooks::{Kernel, Queue, kernel, queue};
use crate::wire::Role;
use crate::wire::capture::Obstacle;

/// One call of `clEnqueueNDRangeKernel` or `clEnqueueTask`.
pub struct Launch {
    pub tracer: &'static Tracer,
    pub queue: Arc<Queue>,
    pub kernel: Arc<Kernel>,
    pub handle: usize,
}

impl Launch {
    pub fn of(thread: &Thread, invocation: &Invocation) -> Option<Self> {
        let handle = invocation.get(Role::Kernel);
        let queue = Arc::clone(&*queue::of(thread, invocation)?);
        let kernel = kernel::find(thread, invocation.dispatch, handle)?.kernel.clone();
        Some(Self { tracer: thread.tracer, queue, kernel, handle })
    }
}

pub fn unsupported(reason: impl Into<String>) -> Obstacle {
    Obstacle::Unsupported { reason: reason.into().into_bytes() }
}
