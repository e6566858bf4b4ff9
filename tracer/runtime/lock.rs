//! A spinlock for the tracer's short critical sections, which gives up in place of deadlocking.
//!
//! A signal handler that calls `exit` never returns to the code that holds a lock, and the exit
//! handlers may call OpenCL. The standard lock also takes an atomic exchange to unlock, which was
//! a large part of a launch's cost.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::{guard, side_stack, system};

const FREE: usize = 0;
/// Someone has waited for the holder in vain, so that nobody else need. It is no thread's id.
const ABANDONED: usize = 1;
const SPINS: u32 = 200;
/// Sleeping, unlike yielding, also lets a holder of lower priority run.
const BACKOFF: Duration = Duration::from_micros(50);
/// About a second. They are counted, since the clock runs on while a process is stopped.
const MAX_BACKOFFS: u32 = 10_000;

#[derive(Default)]
#[repr(C)]
pub struct SpinLock<T> {
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        Self { holder: AtomicUsize::new(FREE), value: UnsafeCell::new(value) }
    }
}

pub struct Guard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

/// Leaves the hook if the lock cannot be had. Destructors must use [`try_lock`].
#[inline]
pub fn lock<T>(lock: &SpinLock<T>) -> Guard<'_, T> {
    try_lock(lock).unwrap_or_else(|| guard::bail_out())
}

/// `None` if this thread holds the lock already, or its holder does not come back.
#[inline]
pub fn try_lock<T>(lock: &SpinLock<T>) -> Option<Guard<'_, T>> {
    let thread = system::thread_id();
    let is_held = lock.holder.compare_exchange(FREE, thread, Acquire, Relaxed).is_ok()
        || wait_for(&lock.holder, thread);
    is_held.then(|| Guard(lock, PhantomData))
}

/// `None` if anybody holds the lock.
#[inline(always)]
pub fn lock_if_free<T>(lock: &SpinLock<T>) -> Option<Guard<'_, T>> {
    lock.holder.compare_exchange(FREE, system::thread_id(), Acquire, Relaxed).ok()?;
    Some(Guard(lock, PhantomData))
}

#[cold]
fn wait_for(holder: &AtomicUsize, thread: usize) -> bool {
    let outcome = retry(|| match holder.load(Relaxed) {
        FREE => holder.compare_exchange(FREE, thread, Acquire, Relaxed).is_ok().then_some(true),
        other => (other == thread || other == ABANDONED).then_some(false),
    });
    outcome.unwrap_or_else(|| {
        let _ = holder.fetch_update(Relaxed, Relaxed, |state| (state != FREE).then_some(ABANDONED));
        false
    })
}

/// Repeats `attempt` until it gives a value, for about a second at most.
pub fn retry<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    (0..SPINS + MAX_BACKOFFS).find_map(|tries| {
        if tries < SPINS {
            std::hint::spin_loop();
        } else {
            side_stack::sleep(BACKOFF);
        }
        attempt()
    })
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held for as long as this guard lives.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held for as long as this guard lives.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.holder.store(FREE, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_between_threads() {
        let count = SpinLock::new(0);
        let add = || (0..50_000).for_each(|_| *lock(&count) += 1);
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*lock(&count), 400_000);
    }

    #[test]
    fn a_holder_that_does_not_come_back_blocks_nobody() {
        let value = SpinLock::new(());
        let held = lock(&value);
        assert!(try_lock(&value).is_none());
        std::thread::scope(|scope| drop(scope.spawn(|| assert!(try_lock(&value).is_none()))));
        assert_eq!(value.holder.load(Relaxed), ABANDONED);
        drop(held);
        assert!(try_lock(&value).is_some());
    }
}
