//! The context's other queues, whose commands may write the memory that a capture reads.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::time::Duration;

use super::subject::Launch;
use crate::hooks::Queue;
use crate::inspection::readback;
use crate::runtime::system;
use crate::wire::Call;

/// For all of them together. One may run a kernel that ends only after the captured one has begun.
const MAX_WAIT_NS: u64 = 2_000_000_000;

/// The queue that a capture is about to retain, or 0.
#[derive(Default)]
pub struct Borrowed(AtomicUsize);

impl Borrowed {
    /// Call it between marking a queue as released and passing its last release on.
    pub fn wait_until_retained(&self, queue: &Queue) {
        fence(SeqCst);
        while self.0.load(SeqCst) == queue.handle {
            system::sleep(Duration::from_micros(50));
        }
    }

    /// Another thread may release the queue at any moment. For the thread that has the mailbox.
    fn retain(&self, queue: &Queue) -> bool {
        self.0.store(queue.handle, SeqCst);
        fence(SeqCst);
        let is_retained = !queue.is_released.load(Relaxed)
            && queue.dispatch.call(Call::clRetainCommandQueue, &[queue.handle]);
        self.0.store(0, SeqCst);
        is_retained
    }
}

/// How many commands each queue of the context had been given as a capture began.
pub struct CommandCounts {
    queues: Vec<(Arc<Queue>, u64)>,
    is_any_unfinished: bool,
}

impl CommandCounts {
    pub(super) fn of(launch: &Launch) -> Self {
        let with_count = |queue: Arc<Queue>| (queue.clone(), queue.backlog.enqueued());
        Self { queues: queues(launch).map(with_count).collect(), is_any_unfinished: false }
    }

    /// Waits for the commands of the queues besides the launch's own.
    pub(super) fn finish_others(&mut self, launch: &Launch) {
        let deadline = system::now() + MAX_WAIT_NS;
        for (queue, count) in self.queues.iter().filter(|(queue, _)| queue.id != launch.queue.id) {
            if *count > 0
                && !queue.backlog.has_finished(count - 1)
                && launch.tracer.capturing.borrowed.retain(queue)
            {
                self.is_any_unfinished |= readback::finish_by(queue, deadline).is_err();
                queue.dispatch.call(Call::clReleaseCommandQueue, &[queue.handle]);
            }
        }
    }

    /// Whether the launch is the only command that can have run since.
    pub(super) fn was_alone(&self, launch: &Launch) -> bool {
        let old = self.queues.iter().map(|(queue, count)| queue.backlog.enqueued() - count);
        let is_new = |queue: &Arc<Queue>| self.queues.iter().all(|(old, _)| old.id != queue.id);
        let new = queues(launch).filter(is_new).map(|queue| queue.backlog.enqueued());
        !self.is_any_unfinished && old.chain(new).sum::<u64>() <= 1
    }
}

fn queues(launch: &Launch) -> impl Iterator<Item = Arc<Queue>> {
    let all = launch.tracer.pending_queues.all().into_iter();
    all.filter(|queue| queue.context == launch.queue.context)
}
