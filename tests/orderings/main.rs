//! Checks the code that threads share without locks. loom tries each interleaving that is allowed.
//!
//! Each model includes the product's own file, which takes its atomics from its parent module.

mod command_log;
mod detaching;
mod profiling;
mod ring;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Notes that some interleaving got to a point, so that no model passes by never getting there.
struct Reached(AtomicBool);

impl Reached {
    const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    fn note(&self) {
        self.0.store(true, Relaxed);
    }

    #[track_caller]
    fn assert(&self) {
        assert!(self.0.load(Relaxed));
    }
}

/// In place of the tracer's.
mod runtime {
    pub use loom::sync::atomic;

    /// Any wait may run out of time.
    pub mod lock {
        pub fn retry<R>(mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
            attempt().or_else(attempt)
        }
    }

    /// The threads share a gate, which is the harder case.
    pub mod system {
        pub fn thread_id() -> usize {
            0
        }
    }
}
