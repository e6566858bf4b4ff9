//! A spinlock for the tracer's short critical sections.
//!
//! The standard one takes an atomic exchange to unlock as well as to lock, and those were a large
//! part of a launch's cost. This one has no waiters to wake, so it unlocks with a plain store. A
//! panic does not poison it: that is counted as a loss, and tracing goes on.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const SPINS: u32 = 200;
/// Sleeping, unlike yielding, also lets a holder of lower priority run.
const BACKOFF: Duration = Duration::from_micros(20);

#[derive(Default)]
pub struct SpinLock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub fn new(value: T) -> Self {
        Self { is_held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }
}

pub struct Guard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

#[inline]
pub fn lock<T>(lock: &SpinLock<T>) -> Guard<'_, T> {
    while lock.is_held.swap(true, Acquire) {
        wait(&lock.is_held);
    }
    Guard(lock, PhantomData)
}

#[cold]
fn wait(is_held: &AtomicBool) {
    for _ in 0..SPINS {
        if !is_held.load(Relaxed) {
            return;
        }
        std::hint::spin_loop();
    }
    std::thread::sleep(BACKOFF);
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the flag is set for as long as this guard lives.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the flag is set for as long as this guard lives.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.is_held.store(false, Release);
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
}
