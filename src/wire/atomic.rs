//! The atomics of the files that tests/orderings includes, with loom's in their place.

pub use std::sync::atomic::{AtomicU64, Ordering, fence};
